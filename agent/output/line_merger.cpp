#include "agent/output/line_merger.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace muster {

int LineMerger::open(Style style) {
  sources_[++last_number_].style = std::move(style);
  return last_number_;
}

void LineMerger::write(int source, std::string_view text, TimePoint now) {
  sources_.at(source).held += text;
  tick(now);
}

void LineMerger::close(int source, TimePoint now) {
  sources_.at(source).closed = true;
  tick(now);
}

void LineMerger::tick(TimePoint now) {
  if (const auto owner = sources_.find(floor_.value_or(0)); owner != sources_.end()) {
    // It may finish its line, but starts another only in turn with the rest.
    const size_t lines = owner->second.held.rfind('\n') + 1;
    show(owner->first, owner->second, lines > 0 ? lines : owner->second.held.size());
  }
  for (auto& [number, source] : sources_) {
    const size_t length = showable(source);
    if (length == 0) continue;
    if (!source.waiting_since) source.waiting_since = now;
    if (may_take_floor(source, now)) show(number, source, length);
  }
  std::erase_if(sources_,
                [](const auto& entry) { return entry.second.closed && entry.second.held.empty(); });
}

size_t LineMerger::showable(const Source& source) const {
  const size_t lines = source.held.rfind('\n') + 1;
  const std::string_view rest = std::string_view(source.held).substr(lines);
  const bool all = terminal_ || source.style.eager || source.closed || rest.size() >= kMaxHeld ||
                   (contains(rest, "\r") && rest.size() < 4096);
  return all ? source.held.size() : lines;
}

bool LineMerger::may_take_floor(const Source& source, TimePoint now) const {
  const auto owner = sources_.find(floor_.value_or(0));
  return owner == sources_.end() || owner->second.closed || terminal_ || redrawing_ ||
         source.style.urgent || now >= source.waiting_since.value_or(now) + kPatience;
}

void LineMerger::show(int number, Source& source, size_t length) {
  if (length == 0) return;
  std::optional<std::pair<int, std::string>> wiped_bar;
  if (floor_ && *floor_ != number) {
    const auto owner = sources_.find(*floor_);
    if (terminal_ && redrawing_ && owner != sources_.end() && !owner->second.closed) {
      // A nested bar has moved the cursor up, and drawn again would move it onto the new line.
      const bool nested = contains(drawn_, "\x1b[A");
      if (nested) merged_ += "\x1b[J";
      wiped_bar.emplace(*floor_, nested ? "" : drawn_);
    }
    merged_ += wiped_bar ? "\r\x1b[K" : "\n";
    at_margin_ = true;
    redrawing_ = false;
    drawn_.clear();
  }
  append(source, std::string_view(source.held).substr(0, length));
  floor_ = source.held[length - 1] == '\n' ? std::nullopt : std::optional(number);
  source.held.erase(0, length);
  source.waiting_since.reset();

  if (wiped_bar && !floor_) {
    floor_ = wiped_bar->first;
    append(sources_.at(wiped_bar->first), "\r" + wiped_bar->second);
  }
}

void LineMerger::append(const Source& source, std::string_view text) {
  constexpr size_t kMaxDrawn = 4096;
  const bool plain = source.style.prefix.empty();
  if (const size_t lines = text.rfind('\n') + 1; plain && lines > 0) {
    merged_ += text.substr(0, lines - 1);
    text.remove_prefix(lines - 1);
  }
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    const std::string_view piece = text.substr(0, length);
    text.remove_prefix(length);
    const bool bare_end = piece == "\r" || (piece == "\n" && redrawing_);
    if (at_margin_ && !bare_end) merged_ += source.style.prefix;
    merged_ += piece;
    if (drawn_.size() < kMaxDrawn) drawn_ += piece.substr(0, kMaxDrawn);
    at_margin_ = piece.back() == '\r' || piece.back() == '\n';
    if (at_margin_) {
      redrawing_ = piece.back() == '\r';
      drawn_.clear();
    }
  }
}

bool LineMerger::full(int source) const { return sources_.at(source).held.size() >= kMaxHeld; }

std::optional<TimePoint> LineMerger::deadline() const {
  std::optional<TimePoint> earliest;
  for (const auto& [number, source] : sources_) {
    if (!source.waiting_since) continue;
    earliest = std::min(earliest.value_or(TimePoint::max()), *source.waiting_since + kPatience);
  }
  return earliest;
}

}  // namespace muster
