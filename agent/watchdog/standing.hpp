// Who waits for whom, as far as the counts of collectives tell.
#pragma once

#include <vector>

#include "agent/watchdog/sample.hpp"

namespace muster::watchdog {

struct Standing {
  /// A group in which it has entered a collective that another member has not. Points into the
  /// rank's sample.
  const GroupCount* ahead_in = nullptr;
  bool behind = false;
  bool waiting = false;
};

/// By rank.
std::vector<Standing> standings(const std::vector<RankSample>& ranks);

}  // namespace muster::watchdog
