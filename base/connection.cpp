#include "base/connection.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

namespace muster {
namespace {

int first_reserved_descriptor() {
  const long limit = std::min<long>(descriptor_limit(), INT_MAX);
  return static_cast<int>(limit - std::min(limit / 8, 64L));
}

}  // namespace

Listener::Listener(Loop& loop, Fd socket, std::function<void(Fd)> on_accept,
                   std::function<void(const std::string&)> on_shortage)
    : crowd_(loop.crowd()),
      socket_(std::move(socket)),
      watch_(loop, socket_.get()),
      pause_(loop),
      on_accept_(std::move(on_accept)),
      on_shortage_(std::move(on_shortage)),
      reserve_from_(on_shortage_ ? first_reserved_descriptor() : INT_MAX) {
  watch_.while_readable([this] { accept_some(); });
}

void Listener::accept_some() {
  constexpr int kPerTurn = 64;  // A flood of clients must leave the loop time for other work.
  for (int i = 0; i < kPerTurn; ++i) {
    if (!has_room()) return pause();
    Fd client(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client) {
      near_reserve_ |= client.get() + 1 >= reserve_from_;
      crowd_.heard_newcomer();
      on_accept_(std::move(client));
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      near_reserve_ |= errno == EMFILE;
      return pause();
    }
  }
}

// A new descriptor is always the lowest free one.
bool Listener::has_room() {
  if (!near_reserve_) return true;
  const Fd lowest(::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
  if (lowest && lowest.get() < reserve_from_) return true;
  pollfd waiting{.fd = socket_.get(), .events = POLLIN};
  if (on_shortage_ && ::poll(&waiting, 1, 0) == 1) {
    std::exchange(on_shortage_, nullptr)(fmt::format(
        "new connections must wait, since muster may open only {} files here; raise the hard limit "
        "(ulimit -Hn)",
        descriptor_limit()));
  }
  return false;
}

void Listener::pause() {
  watch_.while_readable(nullptr);
  pause_.after(100ms, [this] { watch_.while_readable([this] { accept_some(); }); });
}

Connection::Connection(Loop& loop, Fd socket, Handlers handlers, size_t max_queued)
    : crowd_(loop.crowd()),
      socket_(std::move(socket)),
      watch_(loop, socket_.get()),
      closing_(loop),
      handlers_(std::make_shared<Handlers>(std::move(handlers))),
      max_queued_(max_queued) {
  watch_.while_readable([this] { receive(); });
}

void Connection::send(std::string_view bytes) {
  if (closed_) return;
  if (queued() + bytes.size() > max_queued_) return close(ENOBUFS);
  const bool idle = queued() == 0;
  queue_ += bytes;
  if (idle) flush();
}

void Connection::finish() {
  finishing_ = true;
  watch_.while_readable(nullptr);
  if (queued() == 0) close(0);
}

void Connection::receive() {
  std::array<char, 65536> chunk;
  const ssize_t got = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
  crowd_.heard(turn_);
  if (got > 0) {
    const auto handlers = handlers_;
    handlers->on_data({chunk.data(), static_cast<size_t>(got)});
  } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
    close(got == 0 ? 0 : errno);
  }
}

void Connection::flush() {
  const ssize_t put = ::send(socket_.get(), queue_.data() + sent_, queued(), MSG_NOSIGNAL);
  if (put < 0 && errno != EAGAIN && errno != EINTR) return close(errno);
  if (put > 0) sent_ += static_cast<size_t>(put);
  if (sent_ > queue_.size() / 2) {
    queue_.erase(0, std::exchange(sent_, 0));
  }
  if (queued() > 0) return watch_.while_writable([this] { flush(); });
  watch_.while_writable(nullptr);
  if (finishing_) close(0);
}

void Connection::close(int error) {
  if (std::exchange(closed_, true)) return;
  watch_.while_readable(nullptr);
  watch_.while_writable(nullptr);
  closing_.after(0s, [handlers = handlers_, error] {
    if (handlers->on_close) handlers->on_close(error);
  });
}

}  // namespace muster
