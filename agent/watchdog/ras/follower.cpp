#include "agent/watchdog/ras/follower.hpp"

#include <algorithm>
#include <utility>

namespace muster::watchdog {

void RasFollower::follow(Duration pause) {
  resting_ = false;
  const TimePoint now = Clock::now();
  if (now - asked_ < pause) return;
  asked_ = now;
  if (!unanswered_since_) unanswered_since_ = now;
  client_.query([this](std::optional<RasReply> reply) { take(std::move(reply)); });
}

void RasFollower::rest() {
  resting_ = true;
  reply_.reset();
  fingerprint_.reset();
  unanswered_since_.reset();
}

void RasFollower::take(std::optional<RasReply> reply) {
  if (resting_ || !reply) return;
  unanswered_since_.reset();
  const unsigned long long now = fingerprint(*reply);
  if (std::exchange(fingerprint_, now).value_or(now) != now) ++moves_;
  reply_ = std::move(reply);
  ++replies_;
}

void RasFollower::add_to(Survey& survey) const {
  constexpr Duration kOverdue = 1500ms;
  survey.nccl_moves = moves_;
  if (!reply_) return;
  // Counts that no longer come prove nothing, unless a stopped rank explains the silence.
  const bool overdue = unanswered_since_ && Clock::now() - *unanswered_since_ > kOverdue &&
                       std::ranges::count(survey.ranks, Life::kStopped, &RankSample::life) == 0;
  survey.nccl_opaque = overdue || (!reply_->shows_all && reply_->counts.empty());
  add_ras_counts(*reply_, survey.ranks);
  for (RankSample& rank : survey.ranks) {
    for (GroupCount& group : rank.groups) {
      const bool level_counts_too = reply_->shows_all && !group.operation.empty();
      if (level_counts_too && !rank.connected) group.probes = {{replies_, 0, group.count}};
    }
  }
}

}  // namespace muster::watchdog
