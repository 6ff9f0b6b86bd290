// Keeping the ledger: spreading it, committing it, and granting leases under it.
#include "rendezvous/coordinator/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace muster::rendezvous {
namespace {

constexpr Duration kFarewell = 2s;  // For the last order to reach everyone.

}  // namespace

Coordinator::Coordinator(Setup setup, Outbox& out, TimePoint now)
    : setup_(std::move(setup)),
      out_(out),
      ledger_(setup_.ledger),
      own_address_(setup_.self.address.host),
      quiet_(setup_.quiet),
      since_(now),
      progress_(now),
      deadline_(now) {
  if (ledger_.formed() && setup_.term == 0) return;
  term_ = std::max(setup_.term, 1U);
  take_office(now);
}

void Coordinator::receive(LinkId link, const Message& message, TimePoint now) {
  if (!active()) return;
  if (const auto* hello = std::get_if<Hello>(&message)) return admit(link, *hello, now);
  if (const auto* presence = std::get_if<Presence>(&message)) {
    const bool succeeded =
        presence->incarnation == ledger_.incarnation && presence->version.term > term_;
    if (succeeded && in_office()) return resign();
    const auto inquest = inquest_links_.find(link);
    if (inquest == inquest_links_.end()) return;
    out_.hang_up(link);
    return inquest_ended(link, presence->id != inquest->second, now);
  }
  Enrolled* node = roster_.on_link(link);
  if (node == nullptr) return;
  std::visit(Cases{[&](const Vote& vote) { node->voted = vote.term; },
                   [&](const Ack& ack) {
                     node->ack = ack;
                     node->ack.echo = std::min(ack.echo, now);
                     node->heard = node->acked = now;
                     progress_ = std::max(progress_, now - ack.idle);
                   },
                   [&](const Account& account) {
                     node->account = account;
                     if (generations_) generations_->update(*node);
                   },
                   [&](const Relay& payload) { relay(*node, payload); }, [](const auto&) {}},
             message);
  if (!std::holds_alternative<Relay>(message)) review_soon(now);
}

void Coordinator::review_soon(TimePoint now) {
  // A review looks at every node, so in a large job one serves many events: the work for each
  // event stays constant.
  const auto size = static_cast<int>(roster_.size());
  deadline_ = std::min(deadline_, size <= 32 ? now : now + size * 5us);
}

bool Coordinator::reached(TimePoint when, TimePoint now) {
  if (now < when) deadline_ = std::min(deadline_, when);
  return now >= when;
}

TimePoint Coordinator::deadline() const { return active() ? deadline_ : kNever; }

void Coordinator::certify(Version version, TimePoint until, TimePoint now) {
  certified_ = version;
  authority_ = std::max(authority_, until);
  review_soon(now);
}

bool Coordinator::is_held(Version version) const {
  if (terms_.backend == Backend::kEtcd) return certified_ == version;
  return roster_.half(ledger_, [&](const Enrolled& node) { return node.ack.version == version; });
}

void Coordinator::tick(TimePoint now) {
  if (now < deadline()) return;
  deadline_ = kNever;
  if (stage_ == Stage::kCandidate) campaign(now);
  if (stage_ == Stage::kInOffice) govern(now);
}

void Coordinator::govern(TimePoint now) {
  if (farewell_) {
    const auto linked = roster_.select(
        [](const Enrolled& node) { return node.link != kNoLink && node.link != kToOwnMember; });
    if (linked.empty() || reached(*farewell_, now)) stage_ = Stage::kDone;
    return;
  }
  hold_inquests(now);
  settle_inheritance(now);
  if (terms_.backend != Backend::kEtcd) {
    authority_ = std::max(authority_, roster_.confirmed(ledger_, now) + terms_.lease());
  }
  if (!terms_.solo() && !tolerates_silence(now) &&
      reached(std::max(authority_, since_ + terms_.lease()), now)) {
    return resign();
  }
  drop_the_lost(now);

  const Version version = ledger_.version;
  const bool newly_committed = committed_ != version && is_held(version);
  // Members wait for word of a commit only to get a successor's first lease, or to tell a verdict.
  const bool awaited = newly_committed && (committed_.term != term_ || !ledger_.seated());
  if (newly_committed) committed_ = version;
  const bool committed = committed_ == version;

  // A coordinator whose own node is leaving lets its successor start the next generation.
  const Enrolled* own = roster_.on_link(kToOwnMember);
  const bool retiring = own != nullptr && own->account.leaving != 0;
  const bool due = !terms_.solo() && now >= next_beat_;
  const Phase before = ledger_.phase;
  const Generations::Footing footing{.next = {term_, version.serial + 1},
                                     .committed = committed,
                                     .may_start = now < authority_ && !retiring && !predecessor_};
  bool changed = generations_->advance(footing, now);
  const bool starting = ledger_.phase == Phase::kPreparing && before != Phase::kPreparing;
  if (committed && (ledger_.formed() || starting)) changed = update_voters() || changed;
  for (const Remark& remark : generations_->take_remarks()) announce(remark);

  if (changed) {
    publish(now);
  } else if (awaited || due) {
    for (const auto& [id, node] : roster_.nodes()) out_.send(node.link, beat_for(node, now));
    next_beat_ = now + terms_.beat();
  }
  if (!changed && committed) {
    if (ledger_.phase == Phase::kEnded) {
      farewell_ = now + kFarewell;
      deadline_ = now;
    } else {
      dismiss_leavers();
    }
  }
  deadline_ = std::min({deadline_, generations_->deadline(), terms_.solo() ? kNever : next_beat_});
}

bool Coordinator::update_voters() {
  if (ledger_.phase == Phase::kEnded) return false;
  if (!ledger_.former_voters.empty()) {
    ledger_.former_voters = {};
    roster_.forget_excused(ledger_);
    return true;
  }
  if (predecessor_) return false;
  // A newcomer counts once it has shown that it knows its ticket, or is needed to start.
  const std::vector<Enrolled*> nodes = roster_.select([&](const Enrolled& node) {
    const bool known = node.ack.version != Version() || generations_->is_seated(node) ||
                       ledger_.voters.contains(node.standing.ticket);
    return known && node.staying();
  });
  std::vector<Ticket> tickets;
  tickets.reserve(nodes.size());
  for (const Enrolled* node : nodes) tickets.push_back(node->standing.ticket);
  TicketSet voters = TicketSet::of(std::move(tickets));
  if (voters.empty() || voters == ledger_.voters) return false;

  ledger_.former_voters = std::exchange(ledger_.voters, std::move(voters));
  ledger_.heirs.clear();
  // Nodes that came together may share a rack, so the heirs are spread out.
  const size_t count = std::min(kHeirs, nodes.size());
  for (size_t i = 0; i < count; ++i) {
    const Enrolled& heir = *nodes[i * nodes.size() / count];
    ledger_.heirs.push_back({heir.standing.address, heir.card.address.port});
  }
  return true;
}

void Coordinator::publish(TimePoint now) {
  ledger_.version = {term_, ledger_.version.serial + 1};
  ledger_.leader = setup_.self;
  ledger_.leader.address.host = own_address_;
  if (const Enrolled* own = roster_.on_link(kToOwnMember)) {
    ledger_.leader.ticket = own->standing.ticket;
    if (generations_->is_seated(*own)) ledger_.leader.node_rank = own->standing.seat->node_rank;
  }
  for (const auto& [id, node] : roster_.nodes()) order(node, now);
  next_beat_ = now + terms_.beat();
  review_soon(now);
}

void Coordinator::order(const Enrolled& node, TimePoint now) {
  if (node.link == kNoLink) return;
  Order order{ledger_, node.standing, beat_for(node, now)};
  if (ledger_.phase == Phase::kPreparing && generations_->is_seated(node) &&
      node.standing.seat->node_rank == 0) {
    for (const auto& [id, other] : roster_.nodes()) {
      order.admitted.push_back(other.standing.address);
      order.admitted.insert(order.admitted.end(), other.card.addresses.begin(),
                            other.card.addresses.end());
    }
  }
  out_.send(node.link, std::move(order));
}

Beat Coordinator::beat_for(const Enrolled& node, TimePoint now) const {
  // The acknowledgement was sent before it came, so the lease ends on the member's clock no later
  // than it does on ours. It never outlasts this coordinator's own authority.
  const TimePoint end = std::min(authority_, node.acked + terms_.lease());
  const bool granted = node.ack.version != Version() && end > node.acked;
  return {now, granted ? node.ack.sent + (end - node.acked) : TimePoint(), committed_};
}

void Coordinator::dismiss_leavers() {
  const auto leavers = roster_.select([&](const Enrolled& node) {
    const bool replaced = node.account.withdrawn && ledger_.phase == Phase::kRunning;
    // One that the job can do without, but that coordinates it, stays as long as the job.
    return (node.account.leaving != 0 || (replaced && node.link != kToOwnMember)) &&
           !node.account.running && !generations_->is_seated(node);
  });
  for (const Enrolled* node : leavers) {
    const Account& account = node->account;
    Outcome outcome{Outcome::Kind::kStopped, kExitSignalBase + account.leaving, ledger_.restarts};
    if (account.leaving == 0) {
      outcome = {Outcome::Kind::kFailed, kExitFailure, ledger_.restarts,
                 "the job goes on without this node: " + account.withdrawn.value_or("")};
    }
    out_.send(node->link, Dismissal{outcome});
    drop(*node, "it left");
  }
}

void Coordinator::relay(const Enrolled& from, Relay relay) {
  if (!generations_ || relay.seating != ledger_.seating) return;
  const auto alias = [](const Enrolled& spare) {
    return Job::kEveryNode - 1 - static_cast<int>(spare.card.id % (1 << 30));
  };
  relay.from_node = generations_->is_seated(from) ? from.standing.seat->node_rank : alias(from);
  if (relay.to_node < Job::kEveryNode) {
    for (const auto& [id, node] : roster_.nodes()) {
      if (alias(node) == relay.to_node) out_.send(node.link, relay);
    }
  }
  const std::vector<Chair>& chairs = generations_->chairs();
  const auto deliver = [&](const Chair& chair) {
    if (const Enrolled* node = roster_.find(chair.holder)) out_.send(node->link, relay);
  };
  if (relay.to_node == Job::kEveryNode) std::for_each(chairs.begin(), chairs.end(), deliver);
  if (relay.to_node >= 0 && relay.to_node < std::ssize(chairs)) deliver(chairs[relay.to_node]);
}

void Coordinator::announce(const Remark& remark) {
  for (const auto& [id, node] : roster_.nodes()) out_.send(node.link, remark);
}

void Coordinator::resign() {
  if (stage_ == Stage::kResigned) return;
  for (const auto& [id, node] : roster_.nodes()) out_.hang_up(node.link);
  for (const auto& [link, id] : inquest_links_) out_.hang_up(link);
  stage_ = Stage::kResigned;
}

}  // namespace muster::rendezvous
