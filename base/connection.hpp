// Stream sockets on the event loop: accepting them, and moving bytes with a bounded queue.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/loop.hpp"

namespace muster {

/// Accepts from a listening socket. Out of descriptors, it pauses instead of spinning.
class Listener {
 public:
  /// `on_accept` gets each connection, non-blocking. It must not destroy the listener.
  ///
  /// With `on_shortage`, connections wait rather than take the process's last descriptors: an
  /// eighth of the limit, and at most 64. It gets a warning for the user the first time that one
  /// does.
  Listener(Loop& loop, Fd socket, std::function<void(Fd)> on_accept,
           std::function<void(const std::string&)> on_shortage = nullptr);

  int fd() const { return socket_.get(); }

 private:
  void accept_some();
  bool has_room();
  void pause();

  Crowd& crowd_;
  Fd socket_;
  FdWatch watch_;
  Timer pause_;
  std::function<void(Fd)> on_accept_;
  std::function<void(const std::string&)> on_shortage_;
  int reserve_from_;
  bool near_reserve_ = false;
};

/// One connected socket. Callbacks come from the loop, never from inside send(), and may destroy
/// the connection.
class Connection {
 public:
  struct Handlers {
    std::function<void(std::string_view)> on_data;
    /// Once: with 0 at an orderly end, ENOBUFS if the queue overflowed, else the errno.
    std::function<void(int error)> on_close;
  };

  /// A socket that is still connecting is fine: a refusal arrives as on_close.
  Connection(Loop& loop, Fd socket, Handlers handlers, size_t max_queued = 16 << 20);

  void send(std::string_view bytes);

  /// Stops reading; on_close(0) follows once all that was sent has left.
  void finish();

  size_t queued() const { return queue_.size() - sent_; }
  int fd() const { return socket_.get(); }

 private:
  void receive();
  void flush();
  void close(int error);

  Crowd& crowd_;
  Crowd::Turn turn_;
  Fd socket_;
  FdWatch watch_;
  Timer closing_;
  std::shared_ptr<Handlers> handlers_;
  size_t max_queued_;
  std::string queue_;
  size_t sent_ = 0;
  bool finishing_ = false;
  bool closed_ = false;
};

}  // namespace muster
