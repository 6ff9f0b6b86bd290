// As much HTTP as etcd's JSON gateway needs. It blocks.
#pragma once

#include <string>

#include "base/net.hpp"
#include "base/time.hpp"

namespace muster::rendezvous {

/// Posts `body`, and returns the body of the reply, whatever its status. `server` is numeric.
/// Throws Error, also when `deadline` passes.
std::string http_post(const Endpoint& server, const std::string& path, const std::string& body,
                      TimePoint deadline);

}  // namespace muster::rendezvous
