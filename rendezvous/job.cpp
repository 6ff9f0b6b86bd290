#include "rendezvous/job.hpp"

#include "base/connection.hpp"
#include "rendezvous/net/local_user.hpp"
#include "rendezvous/participant.hpp"
#include "rendezvous/store/server.hpp"

namespace muster {
namespace rendezvous {
namespace {

class JoinedJob final : public Job {
 public:
  JoinedJob(Loop& loop, const RendezvousConfig& config, JobListener& listener)
      : listener_(listener),
        store_(loop),
        asked_(config.endpoints.empty() ? Endpoint{"127.0.0.1", 0} : config.endpoints[0]),
        socket_(loop, listen_tcp({"127.0.0.1", asked_.port}),
                [this](Fd client) {
                  if (peer_is_own_user(client.get())) store_.adopt(std::move(client));
                }),
        participant_(config, {1, config.host, local_endpoint(socket_.fd()), {}, 0, config.workers},
                     Clock::now()),
        timer_(loop) {
    member();
  }

  void failed(int generation, const Failure& failure) override {
    member().failed(generation, failure, Clock::now());
  }
  void swept(int generation, std::vector<Failure> failures) override {
    member().swept(generation, std::move(failures), Clock::now());
  }
  void request_restart() override { member().request_restart(); }
  void request_stop() override { member().request_stop(Clock::now()); }
  void leave(int signal) override { member().leave(signal, Clock::now()); }
  void withdraw(const std::string& why) override { member().withdraw(why); }
  void send(int to_node, std::string payload) override {
    member().send(to_node, std::move(payload));
  }
  void progressed() override {}
  const StoreServer* store() const override { return &store_; }

 private:
  Member& member() {
    timer_.after(0s, [this] { settle(); });
    return participant_.member(Clock::now());
  }

  void settle() {
    const std::vector<Action> actions = participant_.settle(Clock::now());
    if (participant_.deadline() != kNever) timer_.at(participant_.deadline(), [this] { settle(); });
    for (const Action& action : actions) {
      std::visit(
          Cases{
              [&](const OpenStore&) {
                store_.reset();
                member().store_ready(local_endpoint(listen_tcp({"127.0.0.1", 0}).get()).port,
                                     Clock::now());
              },
              [&](StartWorkers start) {
                start.plan.interface = "lo";
                if (asked_.host == "localhost") start.plan.master_address = asked_.host;
                listener_.start_workers(start.plan);
              },
              [&](const StopWorkers& stop) { listener_.stop_workers(stop.generation, stop.kind); },
              [&](const Incident& incident) { listener_.incident(incident); },
              [&](const Outcome& outcome) { listener_.finished(outcome); },
              [&](const Remark& remark) { listener_.notice(remark.text, remark.warning); },
              [&](const Relay& relay) { listener_.message(relay.from_node, relay.payload); },
              [](const auto&) {}},
          action);
    }
  }

  JobListener& listener_;
  StoreServer store_;
  Endpoint asked_;
  Listener socket_;
  Participant participant_;
  Timer timer_;
};

}  // namespace
}  // namespace rendezvous

std::unique_ptr<Job> join_job(Loop& loop, const RendezvousConfig& config, JobListener& listener) {
  return std::make_unique<rendezvous::JoinedJob>(loop, config, listener);
}

}  // namespace muster
