#include "rendezvous/etcd/http.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace muster::rendezvous {
namespace {

constexpr size_t kMaxReplyBytes = 4 << 20;

void await_socket(const Fd& socket, short event, TimePoint deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd wanted{.fd = socket.get(), .events = event};
  if (::poll(&wanted, 1, static_cast<int>(std::clamp<long>(left.count(), 0, 60'000))) == 0) {
    throw Error("it does not answer");
  }
}

size_t moved(ssize_t result) {
  if (result < 0 && errno != EAGAIN && errno != EINTR) throw Error(errno_text());
  return static_cast<size_t>(std::max<ssize_t>(result, 0));
}

}  // namespace

std::string http_post(const Endpoint& server, const std::string& path, const std::string& body,
                      TimePoint deadline) {
  const Fd socket = start_connect(server);
  if (!socket) throw Error(errno_text());
  // A reply to HTTP/1.0 is never chunked, and ends with its connection.
  const std::string request = fmt::format(
      "POST {} HTTP/1.0\r\nHost: {}\r\nContent-Type: application/json\r\nContent-Length: "
      "{}\r\n\r\n{}",
      path, server.text(), body.size(), body);
  for (std::string_view rest = request; !rest.empty();) {
    await_socket(socket, POLLOUT, deadline);
    rest.remove_prefix(moved(::send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL)));
  }
  std::string reply;
  std::array<char, 16384> chunk;
  while (reply.size() <= kMaxReplyBytes) {
    await_socket(socket, POLLIN, deadline);
    const ssize_t got = ::recv(socket.get(), chunk.data(), chunk.size(), 0);
    if (got == 0) break;
    reply.append(chunk.data(), moved(got));
  }
  const size_t head = reply.find("\r\n\r\n");
  if (!reply.starts_with("HTTP/") || head == std::string::npos || reply.size() > kMaxReplyBytes) {
    throw Error("it does not speak plain HTTP; give etcd's client port, without TLS");
  }
  return reply.substr(head + 4);
}

}  // namespace muster::rendezvous
