// All that one agent decides about its job: a member, and a coordinator when its turn comes.
#pragma once

#include <memory>
#include <vector>

#include "rendezvous/coordinator/coordinator.hpp"
#include "rendezvous/member/member.hpp"

namespace muster::rendezvous {

/// A pure state machine. Give it an event, then call settle() and carry out the actions.
class Participant {
 public:
  Participant(const RendezvousConfig& config, Card card, TimePoint now);

  /// For the events that come from the node's own agent.
  Member& member(TimePoint) { return member_; }

  /// Does all that is due by `now`, and returns the actions.
  std::vector<Action> settle(TimePoint now);
  TimePoint deadline() const;

 private:
  Terms terms_;
  Outbox out_;
  Member member_;
  std::unique_ptr<Coordinator> coordinator_;
  bool finished_ = false;
};

}  // namespace muster::rendezvous
