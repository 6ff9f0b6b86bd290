#include "worker_api/progress/stop_signals.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/text.hpp"

namespace muster::worker {
namespace {

/// All that the handler needs, made ready before it is installed.
struct StopHandling {
  layout::Page* page = nullptr;
  pid_t owner = 0;
  struct sigaction before_term {};
  struct sigaction before_usr1 {};
  sockaddr_un agent{};
  std::array<char, 128> note{};
  std::atomic<bool> caught = false;
};
constinit StopHandling handling;

std::string_view variable_or_empty(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

void prepare_stop_note() {
  handling.agent.sun_family = AF_UNIX;
  variable_or_empty("MUSTER_NOTES")
      .copy(handling.agent.sun_path, sizeof(sockaddr_un::sun_path) - 1);
  std::snprintf(handling.note.data(), handling.note.size(),
                R"({"type":"stop","rank":%d,"generation":%d,"pid":%d})",
                parse_number<int>(variable_or_empty("RANK")).value_or(0),
                parse_number<int>(variable_or_empty("MUSTER_GENERATION")).value_or(0),
                handling.owner);
}

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void on_stop_signal(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  // A forked child has no say in the stop, and its parent must be able to end it.
  const bool deadly = ::getpid() != handling.owner || handling.page->aborted != 0;
  if (!deadly) {
    handling.caught = true;
    send_stop_note();
  }
  const struct sigaction& before = number == SIGTERM ? handling.before_term : handling.before_usr1;
  if (is_function(before) && (before.sa_flags & SA_SIGINFO) != 0) {
    before.sa_sigaction(number, info, context);
  } else if (is_function(before)) {
    before.sa_handler(number);
  } else if (deadly && number == SIGTERM) {
    std::signal(SIGTERM, SIG_DFL);
    std::raise(SIGTERM);
  }
  errno = saved_errno;
}

}  // namespace

void catch_stop_signals(layout::Page& page) {
  if (handling.page != nullptr) return;
  handling.page = &page;
  handling.owner = ::getpid();
  prepare_stop_note();
  ::sigaction(SIGTERM, nullptr, &handling.before_term);
  ::sigaction(SIGUSR1, nullptr, &handling.before_usr1);

  struct sigaction action {};
  action.sa_sigaction = on_stop_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
  ::sigaction(SIGUSR1, &action, nullptr);
  page.own_handler = is_function(handling.before_term) ? 1 : 0;
  page.stop_pid = handling.owner;
}

bool stop_signal_caught() { return handling.caught; }

void send_stop_note() {
  const int socket = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (socket < 0) return;
  const std::string_view note = handling.note.data();
  ::sendto(socket, note.data(), note.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&handling.agent), sizeof handling.agent);
  ::close(socket);
}

}  // namespace muster::worker
