// How a coordinator takes nodes in, and how a candidate wins their votes.
#include <fmt/core.h>

#include "rendezvous/coordinator/coordinator.hpp"

namespace muster::rendezvous {

void Coordinator::admit(LinkId link, const Hello& hello, TimePoint now) {
  const bool same_job = hello.ledger.incarnation == ledger_.incarnation;
  const bool latecomer = !same_job && ledger_.phase == Phase::kEnded;
  if (latecomer || (!same_job && hello.ledger.formed()) || roster_.on_link(link) != nullptr) {
    return out_.hang_up(link);
  }
  if (same_job && stage_ == Stage::kInOffice && hello.promised > term_) {
    out_.hang_up(link);
    return resign();
  }
  // Two listeners cannot share an address, so the one that had it before is dead.
  Enrolled* former = roster_.at_address(hello.card.address);
  if (former != nullptr && former->card.id != hello.card.id && former->link == kNoLink) {
    found_dead(*former, now);
  }
  if (const std::string why = objection(hello); !why.empty()) {
    out_.send(link, Dismissal{{Outcome::Kind::kFailed, kExitUsage, 0, why}});
    out_.hang_up(link);
    return announce({"turned a node away: " + why, true});
  }

  const Enrolled* known = roster_.find(hello.card.id);
  if (known != nullptr && known->dead) return out_.hang_up(link);
  if (known != nullptr) out_.hang_up(known->link);
  Enrolled& node = roster_.enrol(link, hello, now);
  if (known == nullptr && !same_job) node.standing = {};
  review_soon(now);

  // Nodes on this host may have come through loopback, which means nothing to other hosts.
  if (!hello.reached.empty() &&
      (own_address_.empty() || (is_loopback(own_address_) && !is_loopback(hello.reached)))) {
    adopt_address(hello.reached);
  }
  node.standing.address = public_address(node.card);

  if (same_job) quiet_ = std::max(quiet_, now + std::min(hello.quiet_in, terms_.node_timeout));
  if (stage_ == Stage::kInOffice) {
    welcome(node);
    return order(node, now);
  }
  if (!same_job) return;
  highest_promise_ = std::max(highest_promise_, hello.promised);
  if (hello.ledger.version > ledger_.version) ledger_ = hello.ledger;
  if (term_ != 0) out_.send(link, Claim{term_});
}

void Coordinator::adopt_address(const std::string& address) {
  own_address_ = address;
  for (auto& [id, node] : roster_.nodes()) node.standing.address = public_address(node.card);
  if (!in_office()) return;
  ledger_.leader.address.host = address;
  for (Endpoint& heir : ledger_.heirs) {
    if (is_loopback(heir.host)) heir.host = address;
  }
}

std::string Coordinator::objection(const Hello& hello) {
  const Card& card = hello.card;
  if (const std::string what = disagreement(hello.terms, terms_); !what.empty()) {
    return fmt::format("{} has {} (as on {}); give every node the same", card.host, what,
                       setup_.self.host);
  }
  if (roster_.size() >= kMaxNodes) {
    return fmt::format("{} came to a job that has {} nodes, the limit", card.host, kMaxNodes);
  }
  if (terms_.backend != Backend::kStatic) return {};
  const int rank = card.node_rank.value_or(-1);
  if (rank < 0 || rank >= terms_.max_nodes) {
    return fmt::format("{} has --node-rank {}, but --nnodes {} allows 0 to {}", card.host, rank,
                       terms_.max_nodes, terms_.max_nodes - 1);
  }
  const Enrolled* rival = roster_.with_rank(rank);
  if (rival == nullptr || rival->card.id == card.id || !rival->staying()) return {};
  return fmt::format("{} and {} both have --node-rank {}; give each node its own", rival->card.host,
                     card.host, rank);
}

std::string Coordinator::public_address(const Card& card) const {
  const std::string& host = card.address.host;
  if (!host.empty() && !is_loopback(host)) return host;
  if (!host.empty() && (own_address_.empty() || is_loopback(own_address_))) return host;
  return own_address_.empty() ? "127.0.0.1" : own_address_;
}

void Coordinator::welcome(Enrolled& node) {
  if (node.standing.ticket == kNoTicket)
    node.standing.ticket = Ticket{term_} << 32 | ++last_ticket_;
  generations_->seat(node);
}

void Coordinator::campaign(TimePoint now) {
  const auto linked = [](const Enrolled& node) { return node.link != kNoLink; };
  const auto voted = [&](const Enrolled& node) { return node.voted == term_; };
  if (term_ != 0 && roster_.majority(ledger_, voted)) return take_office(now);
  if (reached(since_ + 2 * terms_.answer(), now)) return resign();
  // A term is claimed only when it can be won, since a promise unseats whoever is in office.
  if (term_ <= highest_promise_ && roster_.majority(ledger_, linked)) {
    term_ = highest_promise_ + 1;
    for (const auto& [id, node] : roster_.nodes()) out_.send(node.link, Claim{term_});
  }
}

void Coordinator::take_office(TimePoint now) {
  stage_ = Stage::kInOffice;
  since_ = now;
  if (ledger_.formed()) predecessor_ = ledger_.leader;
  generations_.emplace(terms_, setup_.expected_hosts, ledger_, roster_, now);
  for (auto& [id, node] : roster_.nodes()) {
    node.heard = now;
    welcome(node);
  }
  publish(now);
  if (predecessor_ && predecessor_->id != setup_.self.id) {
    announce({fmt::format("{} now coordinates the job, in place of {}", setup_.self.host,
                          predecessor_->host),
              true});
  }
}

}  // namespace muster::rendezvous
