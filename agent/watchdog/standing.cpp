#include "agent/watchdog/standing.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace muster::watchdog {

std::vector<Standing> standings(const std::vector<RankSample>& ranks) {
  struct Spread {
    long long least;
    long long most;
    bool mixed = false;
  };
  std::unordered_map<std::string_view, Spread> spreads;
  for (const RankSample& rank : ranks) {
    for (const GroupCount& group : rank.groups) {
      Spread& spread =
          spreads.try_emplace(group.id, Spread{group.count, group.count}).first->second;
      spread = {std::min(spread.least, group.count), std::max(spread.most, group.count),
                spread.mixed || group.mixed};
    }
  }
  std::vector<Standing> result;
  for (const RankSample& rank : ranks) {
    Standing& standing = result.emplace_back();
    for (const GroupCount& group : rank.groups) {
      const Spread& spread = spreads.at(group.id);
      standing.uncounted |= spread.mixed;
      if (spread.mixed) continue;
      if (group.count > spread.least && standing.ahead_in == nullptr) standing.ahead_in = &group;
      if (group.count > spread.least && standing.operation.empty())
        standing.operation = group.operation;
      standing.behind |= group.count < spread.most;
    }
    standing.waiting = rank.life == Life::kRunning &&
                       (standing.ahead_in != nullptr || (rank.pending && !standing.behind));
  }
  return result;
}

}  // namespace muster::watchdog
