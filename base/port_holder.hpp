#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace muster {

/// The process with a TCP socket on this local port, as "python (pid 12)", if this user may see it.
std::optional<std::string> port_holder(uint16_t port);

}  // namespace muster
