#include "rendezvous/net/job_store.hpp"

#include <fmt/core.h>

#include "rendezvous/net/locator.hpp"

namespace muster::rendezvous {

uint16_t JobStore::open(const std::vector<std::string>& admitted) {
  if (!server_) server_ = std::make_unique<StoreServer>(loop_);
  server_->reset();
  guests_.clear();
  for (const std::string& address : admitted) guests_.add(address);
  const bool anywhere = config_.backend != Backend::kLocal || config_.port_range;
  const Fd trial =
      anywhere ? listen_on_free_port(config_.port_range) : listen_tcp({"127.0.0.1", 0});
  return local_endpoint(trial.get()).port;
}

std::optional<std::string> JobStore::offer(Fd client) {
  if (!server_) return std::nullopt;
  if (guests_.admits(client.get(), own_)) {
    server_->adopt(std::move(client));
    return std::nullopt;
  }
  const std::optional<std::string> peer = guests_.news_of_refusal(client.get(), own_);
  if (!peer) return std::nullopt;
  return fmt::format("the store turned away {}, which is no address of the job's nodes", *peer);
}

}  // namespace muster::rendezvous
