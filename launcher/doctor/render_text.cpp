#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "launcher/doctor/render.hpp"

namespace muster::doctor {
namespace {

constexpr size_t kSummaryColumn = 27;

Span level_mark(Level level) {
  switch (level) {
    case Level::kOk:
      return {"ok    ", Tone::kGood};
    case Level::kSkipped:
      return {"skip  ", Tone::kFaint};
    case Level::kWarning:
      return {"WARN  ", Tone::kWarning};
    case Level::kFailure:
      break;
  }
  return {"FAIL  ", Tone::kBad};
}

void add_checks(std::vector<Line>& lines, const Checks& checks, size_t width) {
  const size_t room = std::max(width, kSummaryColumn + 30) - kSummaryColumn;
  for (const Check& check : checks) {
    Line line{{"  "}, level_mark(check.level), {fmt::format("{:<19}", muster::one_line(check.id))}};
    const auto add = [&](const std::string& text, Tone tone) {
      for (std::string& piece : wrap_text(text, room)) {
        line.push_back({std::move(piece), tone});
        lines.push_back(std::exchange(line, {{std::string(kSummaryColumn, ' ')}}));
      }
    };
    add(check.summary, Tone::kPlain);
    if (!check.remedy.empty()) add("remedy: " + check.remedy, Tone::kStrong);
  }
}

Span matrix_cell(const std::optional<Result>& result) {
  if (!result) return {".", Tone::kFaint};
  switch (result->status) {
    case Result::Status::kWorks:
      return {fmt::format("{:.{}f}", result->bandwidth / 1e9, result->bandwidth < 1e9 ? 2 : 1)};
    case Result::Status::kUnsupported:
      return {"none", Tone::kFaint};
    case Result::Status::kHangs:
      return {"HANG", Tone::kBad};
    case Result::Status::kCorrupts:
      return {"WRONG", Tone::kBad};
    case Result::Status::kFails:
      break;
  }
  return {"FAIL", Tone::kBad};
}

void add_matrix(std::vector<Line>& lines, const NodeReport& node,
                std::optional<Result> Link::*trial, const std::string& title) {
  const auto tried = [&](const Link& link) { return (link.*trial).has_value(); };
  if (node.gpus.size() < 2 || std::ranges::none_of(node.links, tried)) return;
  const auto padded = [](const Span& span) {
    return Span{fmt::format(" {:>6}", muster::one_line(span.text)), span.tone};
  };
  lines.emplace_back();
  lines.push_back({{"  " + title + ", GB/s", Tone::kStrong}});
  Line heading{padded({"GPU", Tone::kFaint})};
  for (const std::string& gpu : node.gpus) heading.push_back(padded({gpu, Tone::kFaint}));
  lines.push_back(heading);
  for (int row = 0; row < std::ssize(node.gpus); ++row) {
    Line& line = lines.emplace_back(Line{padded({node.gpus[row], Tone::kFaint})});
    for (int column = 0; column < std::ssize(node.gpus); ++column) {
      const auto link = std::ranges::find_if(node.links, [&](const Link& one) {
        return one.first == std::min(row, column) && one.second == std::max(row, column);
      });
      line.push_back(padded(matrix_cell(link != node.links.end() ? *link.*trial : std::nullopt)));
    }
  }
}

long count_level(const Checks& checks, Level level) {
  return std::ranges::count(checks, level, &Check::level);
}

void add_node(std::vector<Line>& lines, const Conclusion& conclusion, size_t rank, size_t width) {
  const NodeReport& node = conclusion.nodes[rank];
  std::string name = muster::one_line(node.host);
  if (conclusion.node_count > 1) name += fmt::format(" (node {})", rank);
  if (conclusion.nodes.size() > kMostNodesInFull && first_failure(node.checks) == nullptr &&
      count_level(node.checks, Level::kWarning) == 0) {
    lines.push_back({{name, Tone::kStrong},
                     {": passed its own checks, with " + count_of(std::ssize(node.gpus), "GPU")}});
    return;
  }
  lines.push_back({{name, Tone::kStrong}});
  add_checks(lines, node.checks, width);
  add_matrix(lines, node, &Link::copy, "Peer-to-peer copy");
  add_matrix(lines, node, &Link::reduce, "All-reduce");
  add_matrix(lines, node, &Link::reduce_without_p2p, "All-reduce with NCCL_P2P_DISABLE=1");
  lines.emplace_back();
}

}  // namespace

std::string verdict(const Conclusion& conclusion) {
  const Diagnosis& diagnosis = conclusion.diagnosis;
  if (conclusion.node_count == 1) return diagnosis.healthy() ? "passed" : "FAILED";
  const std::string nodes = count_of(conclusion.node_count, "node");
  if (diagnosis.healthy()) return nodes + " passed";
  if (diagnosis.bad_nodes.empty()) return "the " + nodes + " FAILED together";
  return fmt::format("{} {} FAILED, of {}", diagnosis.bad_nodes.size() == 1 ? "node" : "nodes",
                     format_ranges(diagnosis.bad_nodes), nodes);
}

std::vector<Line> to_lines(const Conclusion& conclusion, size_t width) {
  std::vector<Line> lines;
  const Diagnosis& diagnosis = conclusion.diagnosis;
  long warnings = count_level(diagnosis.checks, Level::kWarning);
  for (size_t rank = 0; rank < conclusion.nodes.size(); ++rank) {
    add_node(lines, conclusion, rank, width);
    warnings += count_level(conclusion.nodes[rank].checks, Level::kWarning);
  }
  if (!diagnosis.checks.empty()) {
    if (!lines.back().empty()) lines.emplace_back();
    lines.push_back({{"Across the nodes", Tone::kStrong}});
    add_checks(lines, diagnosis.checks, width);
    lines.emplace_back();
  }
  lines.push_back(
      {{"Result: "},
       {verdict(conclusion), diagnosis.healthy() ? Tone::kGood : Tone::kBad},
       {fmt::format("{}, in {}", warnings > 0 ? ", with " + count_of(warnings, "warning") : "",
                    format_duration(conclusion.took))}});
  return lines;
}

}  // namespace muster::doctor
