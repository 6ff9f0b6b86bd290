// The request server's limits, on a real loop and real sockets.
#include "agent/control/request_server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <filesystem>

#include "agent/control/socket.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "support/catch.hpp"

namespace muster {
namespace {

/// Answers the line "N" with N bytes.
class SizedAnswers {
 public:
  explicit SizedAnswers(RequestServer::Limits limits) {
    make_folders(folder_);
    RequestServer::Protocol protocol{
        .is_whole = [](std::string_view received) { return received.ends_with('\n'); },
        .answer =
            [this](std::string_view request, const RequestServer::Respond& respond) {
              ++answered_;
              respond(std::string(parse_number<size_t>(trim(request)).value_or(0), 'x'));
            },
        .max_request = 16};
    server_.emplace(loop_, listen_for_control(folder_), protocol, limits);
  }
  ~SizedAnswers() { remove_tree(folder_); }

  Fd client(std::string_view request = "") {
    Fd socket = connect_to_control(folder_);
    REQUIRE(write_all(socket.get(), request));
    const int before = answered_;
    while (request.ends_with('\n') && answered_ == before) turn();
    return socket;
  }

  static bool is_open(const Fd& client) {
    pollfd state{.fd = client.get(), .events = POLLRDHUP};
    return ::poll(&state, 1, 0) == 0;
  }

  /// How many bytes the client gets, if it reads only once it is closed or, with `eager`, at once.
  size_t bytes_until_closed(const Fd& client, bool eager = false) {
    const TimePoint deadline = Clock::now() + 60s;
    std::string chunk(1 << 20, '\0');
    for (size_t total = 0; Clock::now() < deadline; turn()) {
      if (!eager && is_open(client)) continue;
      const ssize_t got = ::recv(client.get(), chunk.data(), chunk.size(), 0);
      if (got == 0 || (got < 0 && errno != EAGAIN)) return total;
      total += static_cast<size_t>(std::max<ssize_t>(got, 0));
    }
    FAIL("the server never closed the connection");
    return 0;
  }

 private:
  void turn() {
    Timer end(loop_);
    end.after(1ms, [this] { loop_.stop(); });
    loop_.run();
  }

  std::string folder_ = std::filesystem::temp_directory_path() / ("asked-" + random_word(8));
  Loop loop_;
  int answered_ = 0;
  std::optional<RequestServer> server_;
};

constexpr size_t kLargeAnswer = 4'000'000;

TEST_CASE("a client that never finishes its request is dropped") {
  SizedAnswers server({.to_ask = 10ms});
  CHECK(server.bytes_until_closed(server.client("12")) == 0);
}

TEST_CASE("a client with an oversized request is dropped") {
  SizedAnswers server({.to_ask = 1h});
  CHECK(server.bytes_until_closed(server.client(std::string(17, '1'))) == 0);
}

TEST_CASE("a client that never reads is dropped") {
  SizedAnswers server({.to_finish = 10ms});
  CHECK(server.bytes_until_closed(server.client("4000000\n")) < kLargeAnswer);
}

TEST_CASE("a new client displaces a silent one, not one that is being served") {
  SizedAnswers server({.clients = 3, .to_ask = 1h, .to_finish = 1h});
  const Fd reading = server.client("4000000\n");
  const Fd oldest = server.client();
  const Fd newer = server.client();
  CHECK(server.bytes_until_closed(server.client("5\n")) == 5);
  CHECK_FALSE(server.is_open(oldest));
  CHECK(server.is_open(newer));
  CHECK(server.bytes_until_closed(reading, true) == kLargeAnswer);
}

TEST_CASE("unread answers have one limit for all clients") {
  SizedAnswers server({.unread_bytes = 6'000'000, .to_finish = 1h});
  const Fd slow = server.client("4000000\n");
  const Fd quick = server.client("4000000\n");
  CHECK(server.bytes_until_closed(slow) < kLargeAnswer);
  CHECK(server.bytes_until_closed(quick, true) == kLargeAnswer);
}

}  // namespace
}  // namespace muster
