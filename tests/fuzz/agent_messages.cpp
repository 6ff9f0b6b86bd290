// The input is what a peer sends on a connection. Its messages then reach a coordinator, a member
// that has found one, and `muster store`, as time passes.
#include "fuzz.hpp"
#include "rendezvous/net/channel.hpp"
#include "rendezvous/participant.hpp"
#include "rendezvous/protocol/codec.hpp"
#include "rendezvous/standalone/hosted_jobs.hpp"

namespace muster::rendezvous {
namespace {

/// Settles it, as its loop would, and has its workers end as soon as they are told to.
void settle(Participant& node, TimePoint now) {
  for (const Action& action : node.settle(now)) {
    if (std::holds_alternative<OpenStore>(action)) node.member(now).store_ready(1, now);
    if (const auto* stop = std::get_if<StopWorkers>(&action)) {
      node.member(now).swept(stop->generation, {}, now);
    }
  }
}

void play(const std::vector<Message>& messages) {
  constexpr LinkId kFirstDialled = 3;
  const RendezvousConfig config{.backend = Backend::kC10d,
                                .run_id = "job",
                                .min_nodes = 2,
                                .max_nodes = 2,
                                .restart = {.max_restarts = 2}};
  TimePoint now(1h);
  Participant founder(config, {.id = 1}, {.precedence = 0}, now);
  Participant follower(config, {.id = 2}, {.endpoints = {{"10.0.0.1", 1}}}, now);
  HostedJobs store({.id = 3});
  LinkId accepted = 4;
  for (const Message& message : messages) {
    settle(founder, now);
    settle(follower, now);
    store.settle(now);
    now += 1s;
    if (std::holds_alternative<Hello>(message)) accepted += 2;
    founder.receive(accepted, message, now);
    follower.receive(kFirstDialled, message, now);
    store.receive(accepted, message, now);
  }
  founder.closed(accepted, LinkEnd::kBroken, now);
  follower.closed(kFirstDialled, LinkEnd::kBroken, now);
  for (int beat = 0; beat < 12; ++beat, now += 1500ms) {
    settle(founder, now);
    settle(follower, now);
    store.settle(now);
  }
}

}  // namespace
}  // namespace muster::rendezvous

void muster::fuzz(std::string_view input) {
  using namespace rendezvous;
  Channel guarded(Channel::Side::kAcceptor, key_of_secret("sesame"));
  require(guarded.receive(input).empty(), "nothing is heard from a peer without the secret");

  Channel whole(Channel::Side::kAcceptor, std::nullopt);
  Channel halves(Channel::Side::kAcceptor, std::nullopt);
  const std::vector<std::string> payloads = whole.receive(input);
  size_t count = halves.receive(input.substr(0, input.size() / 2)).size();
  count += halves.receive(input.substr(input.size() / 2)).size();
  require(count == payloads.size(), "it does not matter where the input is split");

  std::vector<Message> messages;
  for (const std::string& payload : payloads) {
    const std::optional<Message> message = decode_message(payload);
    if (!message) continue;
    const std::string bytes = encode_message(*message);
    const std::optional<Message> again = decode_message(bytes);
    require(again && encode_message(*again) == bytes, "a message can be passed on");
    messages.push_back(*message);
  }
  play(messages);
}
