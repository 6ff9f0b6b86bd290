#include "agent/control/request_server.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

namespace muster {

/// It asks while it has `asking`, waits, and then reads through `answering`.
struct RequestServer::Client {
  Client(Loop& loop, Fd accepted) : socket(std::move(accepted)), deadline(loop) {}

  size_t unread() const { return answering ? answering->queued() : 0; }

  Fd socket;
  Timer deadline;
  std::string request;
  std::optional<FdWatch> asking;
  std::optional<Connection> answering;
};

RequestServer::RequestServer(Loop& loop, Fd listening, Protocol protocol, Limits limits)
    : loop_(loop),
      protocol_(std::move(protocol)),
      limits_(limits),
      listener_(loop, std::move(listening), [this](Fd socket) { admit(std::move(socket)); }) {
  // Clients must never hold the descriptors that a restart needs.
  if (rlimit open_files{}; ::getrlimit(RLIMIT_NOFILE, &open_files) == 0) {
    limits_.clients = std::clamp<size_t>(open_files.rlim_cur / 16, 1, limits_.clients);
  }
}

RequestServer::~RequestServer() = default;

void RequestServer::admit(Fd socket) {
  if (protocol_.admits && !protocol_.admits(socket.get())) return;
  if (clients_.size() >= limits_.clients) {
    const auto silent = std::find_if(clients_.begin(), clients_.end(), [](const auto& entry) {
      return entry.second->asking.has_value();
    });
    clients_.erase(silent != clients_.end() ? silent : clients_.begin());
  }
  const unsigned long id = ++last_id_;
  Client& client = *(clients_[id] = std::make_shared<Client>(loop_, std::move(socket)));
  client.deadline.after(limits_.to_ask, [this, id] { clients_.erase(id); });
  client.asking.emplace(loop_, client.socket.get()).while_readable([this, id] { receive(id); });
  receive(id);
}

void RequestServer::receive(unsigned long id) {
  const std::shared_ptr<Client> client = clients_.at(id);
  std::array<char, 16384> chunk;
  const ssize_t got = ::recv(client->socket.get(), chunk.data(), chunk.size(), 0);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got > 0) client->request.append(chunk.data(), static_cast<size_t>(got));
  if (got <= 0 || client->request.size() > protocol_.max_request) {
    clients_.erase(id);
  } else if (protocol_.is_whole(client->request)) {
    client->asking.reset();
    client->deadline.after(limits_.to_finish, [this, id] { clients_.erase(id); });
    protocol_.answer(client->request,
                     [this, id, weak = std::weak_ptr(client)](std::string_view answer) {
                       if (!weak.expired()) respond(id, answer);
                     });
  }
}

void RequestServer::respond(unsigned long id, std::string_view answer) {
  drop_slow_readers(answer.size());
  const auto found = clients_.find(id);
  if (found == clients_.end() || found->second->answering) return;
  Client& client = *found->second;
  const Connection::Handlers handlers{.on_close = [this, id](int) { clients_.erase(id); }};
  client.answering.emplace(loop_, std::move(client.socket), handlers, answer.size());
  client.answering->send(answer);
  client.answering->finish();
}

void RequestServer::drop_slow_readers(size_t room_needed) {
  size_t unread = room_needed;
  for (const auto& [id, client] : clients_) unread += client->unread();
  for (auto entry = clients_.begin(); entry != clients_.end() && unread > limits_.unread_bytes;) {
    const size_t its_share = entry->second->unread();
    unread -= its_share;
    entry = its_share > 0 ? clients_.erase(entry) : std::next(entry);
  }
}

}  // namespace muster
