#include "agent/process/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"

namespace muster {

Fd open_signal_fd(const std::vector<int>& numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  Fd fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) throw_errno("cannot watch for signals");
  return fd;
}

SignalWatch::SignalWatch(Loop& loop, const std::vector<int>& numbers,
                         std::function<void(const Signal&)> on_signal)
    : fd_(open_signal_fd(numbers)), watch_(loop, fd_.get()) {
  watch_.while_readable([this, on_signal = std::move(on_signal)] {
    signalfd_siginfo info{};
    if (::read(fd_.get(), &info, sizeof info) == sizeof info) {
      on_signal({static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)});
    }
  });
}

bool is_ignored(int number) {
  struct sigaction action {};
  return ::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

std::string signal_name(int number) {
  constexpr std::array kNames{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                              "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                              "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                              "XFSZ", "VTALRM", "PROF", "WINCH", "IO",   "PWR",  "SYS"};
  const auto index = static_cast<size_t>(number - 1);
  return index < kNames.size() ? std::string("SIG") + kNames.at(index)
                               : "signal " + std::to_string(number);
}

}  // namespace muster
