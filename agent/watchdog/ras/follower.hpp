// Keeps NCCL's latest counts, and notices when they move.
#pragma once

#include <optional>

#include "agent/watchdog/ras/client.hpp"

namespace muster::watchdog {

/// One generation's.
class RasFollower {
 public:
  explicit RasFollower(Loop& loop) : client_(loop) {}

  const Endpoint& address() const { return client_.address(); }

  /// Asks NCCL, unless it was asked less than `pause` ago.
  void follow(Duration pause);
  /// Better evidence is moving, so NCCL is left in peace and what it said is forgotten.
  void rest();

  void add_to(Survey& survey) const;

 private:
  void take(std::optional<RasReply> reply);

  RasClient client_;
  std::optional<RasReply> reply_;
  std::optional<unsigned long long> fingerprint_ = 0;  ///< Nothing after a rest.
  long long moves_ = 0;
  long long replies_ = 0;
  bool resting_ = false;
  TimePoint asked_;
  std::optional<TimePoint> unanswered_since_;
};

}  // namespace muster::watchdog
