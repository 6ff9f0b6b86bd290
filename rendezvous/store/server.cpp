#include "rendezvous/store/server.hpp"

#include <sys/socket.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <deque>
#include <list>
#include <optional>

#include "base/trace.hpp"
#include "rendezvous/store/session.hpp"

namespace muster {

// Sockets are read when Asio finds them ready, into one buffer that all share: an idle connection
// holds none. A connection's turn is one read and its replies, and then the others have theirs.
class StoreServer::Impl {
 public:
  Impl(Loop& loop, StoreLimits limits) : loop_(loop), keys_(limits), next_turn_(loop) {}
  ~Impl() { reset(); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  void adopt(Fd socket, std::string_view first_bytes) {
    if (clients_.size() >= keys_.limits().connections) {
      return trace("store: refused a connection, having {} already", clients_.size());
    }
    const auto client = std::make_shared<Client>(loop_.context());
    boost::system::error_code error;
    client->socket.assign(socket.get(), error);
    if (error) return trace("store: cannot watch a connection: {}", error.message());
    socket.release();
    client->place = clients_.insert(clients_.end(), client);
    client->session.emplace(keys_, [this, raw = client.get()] { woken_.push_back(*raw->place); });
    ++connections_ever_;
    serve(client, first_bytes);
  }

  void reset() {
    while (!clients_.empty()) close(ClientPtr(clients_.front()));
    woken_.clear();
    keys_.clear();
  }

  unsigned long long changes() const { return connections_ever_ + keys_.changes(); }

  std::vector<StoreVisitor> visitors() const {
    constexpr size_t kKeysShown = 8;
    std::vector<StoreVisitor> visitors;
    visitors.reserve(clients_.size());
    for (const ClientPtr& client : clients_) {
      visitors.push_back({peer_endpoint(client->socket.native_handle()), client->session->pid(),
                          client->session->awaited(kKeysShown)});
    }
    return visitors;
  }

 private:
  // Naming the executor's type spares each operation a type-erased copy of it.
  using Socket =
      boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;
  struct Client;
  using ClientPtr = std::shared_ptr<Client>;

  /// Asio's handlers keep it past its closing, and perhaps past the server.
  struct Client {
    explicit Client(boost::asio::io_context& context) : socket(context) {}
    Socket socket;
    std::optional<store::Session> session;  // None once closed.
    std::list<ClientPtr>::iterator place;
    bool awaits_input = false;
    bool awaits_room = false;
  };

  void await_input(const ClientPtr& client) {
    if (std::exchange(client->awaits_input, true)) return;
    client->socket.async_wait(Socket::wait_read, [this, client](boost::system::error_code) {
      client->awaits_input = false;
      if (client->session && !client->session->backlogged()) read(client);
    });
  }

  void await_room(const ClientPtr& client) {
    if (std::exchange(client->awaits_room, true)) return;
    client->socket.async_wait(Socket::wait_write, [this, client](boost::system::error_code) {
      client->awaits_room = false;
      if (client->session) serve(client, {});
    });
  }

  void read(const ClientPtr& client) {
    const ssize_t got =
        ::recv(client->socket.native_handle(), chunk_.data(), chunk_.size(), MSG_DONTWAIT);
    if (got > 0) return serve(client, {chunk_.data(), static_cast<size_t>(got)});
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return await_input(client);
    close(client);
  }

  void serve(const ClientPtr& client, std::string_view bytes) {
    if (client->session->receive(bytes)) {
      write(client);
    } else {
      trace("store: closing {}: {}", peer_endpoint(client->socket.native_handle()).text(),
            client->session->refusal());
      close(client);
    }
    if (!woken_.empty() && !next_turn_.pending()) answer_woken();
  }

  void write(const ClientPtr& client) {
    store::Session& session = *client->session;
    for (std::string_view bytes; !(bytes = session.replies()).empty();) {
      const ssize_t put = ::send(client->socket.native_handle(), bytes.data(), bytes.size(),
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
      if (put < 0 && errno != EAGAIN && errno != EINTR) return close(client);
      if (put > 0) session.sent(static_cast<size_t>(put));
      if (put < std::ssize(bytes)) break;
    }
    if (session.backlogged() || !session.replies().empty()) await_room(client);
    if (!session.backlogged()) await_input(client);
  }

  // One key may release a hundred thousand clients; timers and signals come between the batches.
  void answer_woken() {
    constexpr int kBatch = 256;
    for (int i = 0; i < kBatch && !woken_.empty(); ++i) {
      const ClientPtr client = std::move(woken_.front());
      woken_.pop_front();
      if (client->session) write(client);
    }
    if (!woken_.empty()) next_turn_.after(0s, [this] { answer_woken(); });
  }

  void close(const ClientPtr& client) {
    boost::system::error_code ignored;
    client->socket.close(ignored);
    client->session.reset();
    clients_.erase(client->place);
  }

  Loop& loop_;
  store::KeySpace keys_;
  std::list<ClientPtr> clients_;
  std::deque<ClientPtr> woken_;
  Timer next_turn_;
  unsigned long long connections_ever_ = 0;
  std::array<char, 64 << 10> chunk_;
};

StoreServer::StoreServer(Loop& loop, StoreLimits limits)
    : impl_(std::make_unique<Impl>(loop, limits)) {}
StoreServer::~StoreServer() = default;

void StoreServer::adopt(Fd socket, std::string_view first_bytes) {
  impl_->adopt(std::move(socket), first_bytes);
}

void StoreServer::reset() { impl_->reset(); }
unsigned long long StoreServer::changes() const { return impl_->changes(); }
std::vector<StoreVisitor> StoreServer::visitors() const { return impl_->visitors(); }

}  // namespace muster
