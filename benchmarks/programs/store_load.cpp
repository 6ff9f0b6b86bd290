// Puts one kind of load on a store on loopback, checks every reply, and prints the cost as JSON.
//
//   store_load PORT SERVER_PID crowd CLIENTS            Each connects, publishes, waits and reads.
//   store_load PORT SERVER_PID single REQUESTS CLIENTS  Each has one request under way at a time.
//   store_load PORT SERVER_PID pipelined REQUESTS       One client sends a thousand at a time.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <future>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/time.hpp"
#include "rendezvous/store/wire.hpp"

namespace muster::store {
namespace {

std::string field(int64_t number) { return {reinterpret_cast<const char*>(&number), 8}; }
std::string field(std::string_view text) { return field(std::ssize(text)).append(text); }

template <typename... Fields>
std::string request(Command command, const Fields&... fields) {
  return (std::string(1, static_cast<char>(command)) + ... + field(fields));
}

const std::string kReadyReply(1, kReady);

/// Blocking, so that the load costs its maker as little as can be.
class Client {
 public:
  /// Opens as torch does. Call greeted() before any other reply is due.
  explicit Client(uint16_t port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    if (!socket_ || ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
            0) {
      throw_errno("cannot connect");
    }
    std::string opening = request(Command::kValidate);
    put_number(opening, kMagic);
    send(opening + request(Command::kPing) + "ping");
  }

  void greeted() { expect("ping"); }

  void send(std::string_view bytes) {
    if (!write_all(socket_.get(), bytes)) throw_errno("cannot send");
  }

  void expect(std::string_view reply) {
    std::string got(reply.size(), '?');
    if (::recv(socket_.get(), got.data(), got.size(), MSG_WAITALL) != std::ssize(got) ||
        got != reply) {
      throw Error("the store gave a wrong reply, or none");
    }
  }

 private:
  Fd socket_;
};

/// The clients outlive a measurement, so that it does not count their closing.
using Clients = std::vector<Client>;

std::string key_of(int client) { return "/default_pg/0//cpu//0/" + std::to_string(client); }
std::string value_of(int client) { return std::string(120, 'a') + std::to_string(client); }

Clients part_of_crowd(uint16_t port, int first, int end, int count) {
  constexpr int kUngreeted = 256;  // A full backlog would cost a second for each lost SYN.
  Clients clients;
  for (int i = first; i < end + kUngreeted; ++i) {
    if (i < end) clients.emplace_back(port);
    const int due = i - kUngreeted;
    if (due < first) continue;
    clients[due - first].greeted();
    clients[due - first].send(request(Command::kSet, key_of(due), value_of(due)) +
                              request(Command::kWait, 1, "/go"));
  }
  if (first == 0) {
    std::string everyone = request(Command::kWait, count);
    for (int i = 0; i < count; ++i) everyone += field(key_of(i));
    Client leader(port);
    leader.greeted();
    leader.send(everyone);
    leader.expect(kReadyReply);
    leader.send(request(Command::kSet, "/go", ""));
  }
  for (int i = first; i < end; ++i) {
    clients[i - first].expect(kReadyReply);
    clients[i - first].send(request(Command::kGet, key_of((i + 1) % count)));
  }
  for (int i = first; i < end; ++i) clients[i - first].expect(field(value_of((i + 1) % count)));
  return clients;
}

std::vector<Clients> crowd(uint16_t port, int count) {
  cpu_set_t cores;
  ::sched_getaffinity(0, sizeof cores, &cores);
  const int threads = std::min(std::clamp(CPU_COUNT(&cores) - 1, 1, 4), count);
  std::vector<std::future<Clients>> running(threads);
  for (int i = 0; i < threads; ++i) {
    running[i] = std::async(std::launch::async, part_of_crowd, port, count * i / threads,
                            count * (i + 1) / threads, count);
  }
  std::vector<Clients> parts(threads);
  std::ranges::transform(running, parts.begin(), &std::future<Clients>::get);
  return parts;
}

/// Each client adds to a counter of its own, `batch` times for each wait for the replies.
void count_up(Clients& clients, int requests, int batch) {
  std::vector<std::string> batches(clients.size());
  for (int i = 0; i < std::ssize(clients); ++i) {
    const std::string counter = "/" + std::to_string(::getpid()) + key_of(i);
    for (int j = 0; j < batch; ++j) batches[i] += request(Command::kAdd, counter, 1);
  }
  for (int64_t sum = 0; sum < requests / std::ssize(clients);) {
    for (size_t i = 0; i < clients.size(); ++i) clients[i].send(batches[i]);
    std::string replies;
    for (int j = 0; j < batch; ++j) put_number(replies, ++sum);
    for (Client& client : clients) client.expect(replies);
  }
}

double cpu_seconds(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &used) != 0) {
    throw Error("cannot read the server's CPU time");
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

void measure(const std::vector<std::string>& words) {
  const auto port = static_cast<uint16_t>(std::stoi(words.at(1)));
  const pid_t server = std::stoi(words.at(2));
  const std::string& load = words.at(3);
  const int count = std::stoi(words.at(4));
  raise_descriptor_limit();
  if (load == "crowd") reserve_descriptors(count + 100L);
  Clients counting;
  for (int i = load == "single" ? std::stoi(words.at(5)) : 1; i > 0; --i) {
    counting.emplace_back(port).greeted();
  }

  const double cpu_before = cpu_seconds(server);
  const TimePoint start = Clock::now();
  std::vector<Clients> gathered;
  if (load == "crowd") {
    gathered = crowd(port, count);
  } else {
    count_up(counting, count, load == "pipelined" ? 1000 : 1);
  }
  std::printf("{\"seconds\": %.9f, \"server_cpu\": %.9f}\n", to_seconds(Clock::now() - start),
              cpu_seconds(server) - cpu_before);
}

}  // namespace
}  // namespace muster::store

int main(int argc, char** argv) try {
  muster::store::measure({argv, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "store_load: %s\n", error.what());
  return 1;
}
