#include "rendezvous/participant.hpp"

namespace muster::rendezvous {

Participant::Participant(const RendezvousConfig& config, Card card, TimePoint now)
    : terms_(Terms::of(config)), member_(terms_, std::move(card), out_, now) {
  const Card& own = member_.card();
  coordinator_ = std::make_unique<Coordinator>(
      Coordinator::Setup{terms_, {}, {own.id, own.host, own.address}, {.incarnation = own.id}},
      out_, now);
  member_.attach(kToOwnCoordinator, now);
}

std::vector<Action> Participant::settle(TimePoint now) {
  std::vector<Action> actions;
  while (!out_.empty() || coordinator_->deadline() <= now) {
    if (out_.empty()) coordinator_->tick(now);
    for (Action& action : out_.take()) {
      const auto* send = std::get_if<Send>(&action);
      if (send == nullptr) {
        actions.push_back(std::move(action));
      } else if (send->link == kToOwnCoordinator) {
        coordinator_->receive(kToOwnMember, send->message, now);
      } else {
        member_.receive(send->message, now);
      }
    }
  }
  if (member_.outcome() && !std::exchange(finished_, true)) actions.push_back(*member_.outcome());
  return actions;
}

TimePoint Participant::deadline() const { return coordinator_->deadline(); }

}  // namespace muster::rendezvous
