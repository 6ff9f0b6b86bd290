#include "rendezvous/store/socket_set.hpp"

#include "base/error.hpp"

namespace muster::store {
namespace {

Fd make_epoll() {
  Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) throw_errno("cannot watch the store's clients");
  return epoll;
}

}  // namespace

SocketSet::SocketSet(Loop& loop, std::function<void(std::span<const epoll_event>)> on_ready)
    : epoll_(make_epoll()), watch_(loop, epoll_.get()) {
  watch_.while_readable([this, on_ready = std::move(on_ready)] {
    const int count = ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), 0);
    if (count > 0) on_ready(std::span(ready_).first(static_cast<size_t>(count)));
  });
}

bool SocketSet::add(int socket, uint32_t events, void* tag) {
  return control(EPOLL_CTL_ADD, socket, events, tag);
}

void SocketSet::change(int socket, uint32_t events, void* tag) {
  control(EPOLL_CTL_MOD, socket, events, tag);
}

void SocketSet::remove(int socket) { control(EPOLL_CTL_DEL, socket, 0, nullptr); }

bool SocketSet::control(int operation, int socket, uint32_t events, void* tag) {
  epoll_event event{.events = events, .data = {.ptr = tag}};
  return ::epoll_ctl(epoll_.get(), operation, socket, &event) == 0;
}

}  // namespace muster::store
