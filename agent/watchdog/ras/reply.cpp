#include "agent/watchdog/ras/reply.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"

namespace muster::watchdog {
namespace {

void add_json_communicator(const Json& communicator, RasReply& reply) {
  const Json& members = communicator.at("ranks");
  if (!members.is_array() || members.empty()) return;
  for (const auto& [operation, ignored] : members[0].at("collective_counts").items()) {
    // The halves of a split communicator may share the first hash.
    RasCounts counts{
        communicator.at("hash").get<std::string>() + communicator.value("secondary_hash", ""),
        operation, communicator.at("size").get<int>()};
    counts.incomplete = communicator.value("missing_ranks_count", 0) > 0;
    for (const Json& member : members) {
      counts.members.push_back({member.at("rank").get<int>(), member.at("host").get<std::string>(),
                                member.at("pid").get<int>(),
                                member.at("collective_counts").at(operation).get<long long>()});
    }
    if (std::ranges::any_of(counts.members, [](const RasMember& each) { return each.count > 0; }))
      reply.counts.push_back(std::move(counts));
  }
}

std::optional<RasReply> parse_ras_json(std::string_view text) {
  const auto document = parse_json(text);
  if (!document) return std::nullopt;
  try {
    RasReply reply{.shows_all = true};
    for (const Json& each : document->at("communicators")) add_json_communicator(each, reply);
    return reply;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string_view word_after(std::string_view line, std::string_view marker) {
  const size_t at = line.find(marker);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + marker.size());
  return line.substr(0, line.find(' '));
}

std::optional<long long> launched(std::string_view line) {
  if (contains(line, "not launched any operations")) return 0;
  return parse_number<long long>(word_after(line, "launched up to operation "));
}

RasReply parse_ras_text(std::string_view text) {
  RasReply reply;
  std::string communicator;
  RasCounts* open = nullptr;
  std::optional<long long> shared;  // The count of the ranks that a heading has announced.
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (line.empty() || line.starts_with('#')) {
      open = nullptr;
      if (!line.empty()) communicator = word_after(line, " ");
    } else if (line.starts_with("Communicator ranks have different") && line.ends_with("counts")) {
      open = &reply.counts.emplace_back(
          RasCounts{communicator, std::string(word_after(line, "different "))});
      shared.reset();
    } else if (open != nullptr && !line.starts_with("Rank ")) {
      shared = launched(line);
      if (!open->unlisted) open->unlisted = shared;  // The largest set comes first.
    } else if (open != nullptr) {
      const auto rank = parse_number<int>(word_after(line, "Rank "));
      const auto pid = parse_number<int>(word_after(line, "by process "));
      const auto count = launched(line) ? launched(line) : shared;
      if (!rank || !pid || !count) continue;
      open->members.push_back({*rank, std::string(word_after(line, "on node ")), *pid, *count});
      if (open->unlisted == count) open->unlisted.reset();
    }
  }
  return reply;
}

}  // namespace

std::optional<RasReply> parse_ras_reply(std::string_view text) {
  if (contains(text, "\nWarnings\n")) return parse_ras_text(text);
  const size_t brace = text.find('{');
  return brace == std::string_view::npos ? std::nullopt : parse_ras_json(text.substr(brace));
}

}  // namespace muster::watchdog
