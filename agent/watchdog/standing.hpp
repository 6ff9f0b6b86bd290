// Who waits for whom, as far as the counts of collectives tell.
#pragma once

#include <string_view>
#include <vector>

#include "agent/watchdog/sample.hpp"

namespace muster::watchdog {

struct Standing {
  /// A group in which it has entered a collective that another member has not. Points into the
  /// rank's sample.
  const GroupCount* ahead_in = nullptr;
  std::string_view operation;  ///< That collective, where NCCL names it.
  bool behind = false;
  bool waiting = false;
  bool uncounted = false;  ///< It is in a group whose counts do not show who waits.
};

/// By rank.
std::vector<Standing> standings(const std::vector<RankSample>& ranks);

}  // namespace muster::watchdog
