#include "rendezvous/store/client_socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>
#include <thread>

namespace muster::store {
namespace {

bool ready_by(int socket, short event, TimePoint deadline) {
  pollfd watched{.fd = socket, .events = event};
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Duration>(deadline - Clock::now(), 0s, 1h));
    if (::poll(&watched, 1, static_cast<int>(left.count())) > 0) return true;
    if (Clock::now() >= deadline) return false;
  }
}

/// While nobody listens on a local port, TCP may happen to connect it to itself.
bool talks_to_itself(int socket) {
  sockaddr_storage near{};
  sockaddr_storage far{};
  socklen_t size = sizeof near;
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&near), &size);
  ::getpeername(socket, reinterpret_cast<sockaddr*>(&far), &size);
  return std::equal(reinterpret_cast<char*>(&near), reinterpret_cast<char*>(&near) + size,
                    reinterpret_cast<char*>(&far));
}

/// 0, or the errno.
int connect_by(int socket, const addrinfo& address, TimePoint deadline) {
  if (::connect(socket, address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) {
    return errno;
  }
  if (!ready_by(socket, POLLOUT, deadline)) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error == 0 && talks_to_itself(socket) ? ECONNREFUSED : error;
}

/// Tries each of the host's addresses once. Empty, with the reason in `why`, if none answers.
Fd dial_store(const std::string& host, uint16_t port, TimePoint deadline, std::string& why) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int unknown = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (unknown != 0) why = ::gai_strerror(unknown);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  for (const addrinfo* address = list; address != nullptr; address = address->ai_next) {
    Fd socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    // An address that swallows packets must leave time for the next.
    const TimePoint turn = address->ai_next ? std::min(deadline, Clock::now() + 5s) : deadline;
    const int error = socket ? connect_by(socket.get(), *address, turn) : errno;
    if (error == 0) return socket;
    why = errno_text(error);
  }
  return {};
}

}  // namespace

ClientSocket::ClientSocket(const std::string& host, uint16_t port, TimePoint deadline)
    : address_((host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" +
               std::to_string(port)) {
  std::string why;
  for (Duration pause = 2ms;; pause = std::min<Duration>(2 * pause, 1s)) {
    socket_ = dial_store(host, port, deadline, why);
    if (socket_) break;
    if (Clock::now() >= deadline) {
      throw StoreTimeout("cannot reach the store at " + address_ + ": " + why);
    }
    std::this_thread::sleep_until(std::min(deadline, Clock::now() + pause));
  }
  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void ClientSocket::send(std::string_view bytes, TimePoint deadline) {
  while (!bytes.empty()) {
    const ssize_t put = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (put >= 0) {
      bytes.remove_prefix(static_cast<size_t>(put));
    } else if (errno == EAGAIN || errno == EINTR) {
      await(POLLOUT, deadline);
    } else {
      fail(errno_text());
    }
  }
}

std::string ClientSocket::receive(size_t size, TimePoint deadline) {
  std::string bytes(size, '\0');
  for (size_t have = 0; have < size;) {
    const ssize_t got = ::recv(descriptor(), bytes.data() + have, size - have, 0);
    if (got > 0) {
      have += static_cast<size_t>(got);
    } else if (got == 0) {
      fail("it closed the connection, as it does when the job ends or a request is refused");
    } else if (errno == EAGAIN || errno == EINTR) {
      await(POLLIN, deadline);
    } else {
      fail(errno_text());
    }
  }
  return bytes;
}

bool ClientSocket::readable_by(TimePoint deadline) {
  return ready_by(descriptor(), POLLIN, deadline);
}

void ClientSocket::fail(const std::string& why) {
  socket_.reset();
  throw Error("lost the store at " + address_ + ": " + why);
}

void ClientSocket::await(short event, TimePoint deadline) {
  if (ready_by(socket_.get(), event, deadline)) return;
  socket_.reset();
  throw StoreTimeout("the store at " + address_ + " does not answer");
}

int ClientSocket::descriptor() {
  if (!socket_) fail("an earlier call failed");
  return socket_.get();
}

}  // namespace muster::store
