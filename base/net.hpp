// IP addresses and TCP sockets.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace muster {

/// A host, by name or by address, and a port.
struct Endpoint {
  std::string host;
  uint16_t port = 0;

  /// "host:port" or "[ipv6]:port".
  std::string text() const;
  auto operator<=>(const Endpoint&) const = default;
};

/// The message names the process that holds the port, where this user may see it.
class PortTaken : public Error {
 public:
  using Error::Error;
};

/// Listens on a numeric address; an empty host is every address of both families, and port 0 is
/// any free port. Throws PortTaken or Error.
Fd listen_tcp(const Endpoint& where);

/// Starts a non-blocking connection to a numeric address. Empty, with errno, if it fails at once.
Fd start_connect(const Endpoint& where);

/// Numeric, with IPv4 in its own form also on a dual-stack socket. Empty if there is none.
Endpoint local_endpoint(int socket);
Endpoint peer_endpoint(int socket);

/// The host's numeric addresses; none if it is unknown. Blocks, unless the host is an address.
std::vector<std::string> resolve_host(const std::string& host);

/// Whether a numeric address is in 127.0.0.0/8 or is ::1.
bool is_loopback(std::string_view address);

/// This machine's own name, without any look-up.
std::string host_name();

}  // namespace muster
