// What the state machines ask of the world. They touch no socket, process or clock themselves.
#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "rendezvous/protocol/messages.hpp"

namespace muster::rendezvous {

/// An ordered, reliable connection. Dialled links are odd, and accepted ones even.
using LinkId = uint64_t;
constexpr LinkId kNoLink = 0;
/// The two ends of the link, in memory, between a coordinator and the member on its own node.
constexpr LinkId kToOwnCoordinator = 1;
constexpr LinkId kToOwnMember = 2;

enum class LinkEnd {
  kBroken,
  kRefused,  ///< The host answered that nothing listens there.
};

struct Dial {
  LinkId link;
  Endpoint address;
};
struct Send {
  LinkId link;
  Message message;
};
/// What was sent still leaves. No event follows for this link.
struct HangUp {
  LinkId link;
};

/// Empty the store, then call Participant::store_ready.
struct OpenStore {
  std::vector<std::string> admitted;
};
struct StartWorkers {
  Plan plan;            ///< Without its interface.
  std::string address;  ///< This node's, as the others know it.
};
struct StopWorkers {
  int generation;
  StopKind kind;
};
struct SetLease {
  std::optional<TimePoint> until;
};

using Action = std::variant<Dial, Send, HangUp, OpenStore, StartWorkers, StopWorkers, SetLease,
                            Incident, Outcome, Remark, Relay>;

/// The actions that the machines of one process have asked for, in order.
class Outbox {
 public:
  void add(Action action) { actions_.push_back(std::move(action)); }
  void send(LinkId link, Message message) {
    if (link != kNoLink) add(Send{link, std::move(message)});
  }
  void hang_up(LinkId link) {
    if (link != kNoLink) add(HangUp{link});
  }
  LinkId dial(const Endpoint& address) {
    add(Dial{last_link_ += 2, address});
    return last_link_;
  }

  bool empty() const { return actions_.empty(); }
  std::vector<Action> take() { return std::exchange(actions_, {}); }

 private:
  std::vector<Action> actions_;
  LinkId last_link_ = kToOwnCoordinator;
};

/// For std::visit.
template <typename... Handlers>
struct Cases : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Cases(Handlers...) -> Cases<Handlers...>;

}  // namespace muster::rendezvous
