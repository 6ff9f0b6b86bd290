// The store of a job's workers, on the node that serves it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rendezvous/config.hpp"
#include "rendezvous/net/guest_list.hpp"
#include "rendezvous/store/server.hpp"

namespace muster::rendezvous {

class JobStore {
 public:
  /// `config` and `own` must outlive it.
  JobStore(Loop& loop, const RendezvousConfig& config, const Interfaces& own)
      : loop_(loop), config_(config), own_(own) {}

  /// Empties the store, and admits these addresses from now on. Returns a port that is free.
  uint16_t open(const std::vector<std::string>& admitted);
  void close() { server_.reset(); }

  /// Serves the client or closes its connection. The first few refusals return a line for the user.
  std::optional<std::string> offer(Fd client);

  /// Null while it is closed.
  const StoreServer* server() const { return server_.get(); }

 private:
  Loop& loop_;
  const RendezvousConfig& config_;
  const Interfaces& own_;
  GuestList guests_;
  std::unique_ptr<StoreServer> server_;
};

}  // namespace muster::rendezvous
