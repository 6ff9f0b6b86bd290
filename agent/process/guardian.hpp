// The two processes of a node. The guardian is the one that the user started; the agent is its
// child, in a session of its own. Both are subreapers, so that whichever is killed, the other finds
// every descendant.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "agent/process/command.hpp"
#include "base/fd.hpp"
#include "base/loop.hpp"

namespace muster {

struct GuardedEnd {
  Exit exit;
  bool orderly = false;          ///< The agent said that it had cleaned up.
  std::vector<pid_t> survivors;  ///< Of the guardian's own sweep.
};

/// Forks the agent, which runs `agent` and exits with its result. Meanwhile this process relays
/// `signals` to it, suspends and resumes the job on Ctrl-Z, and enforces its lease. Both have
/// those signals blocked. Throws Error.
GuardedEnd guard(const std::vector<int>& signals, const std::function<int(Fd link)>& agent);

/// The agent's end of the link.
class GuardianLink {
 public:
  struct Handlers {
    std::function<void(int)> on_signal;
    Task on_fenced;  ///< The lease has lapsed, and the guardian is killing the workers.
    Task on_gone;
  };

  GuardianLink(Loop& loop, Fd link, Handlers handlers);

  /// Calls the handlers for all that has come.
  void poll();

  /// After `until` the guardian kills all below the agent, but for the first 16 of `spared`.
  void lease(std::optional<TimePoint> until, const std::vector<pid_t>& spared);

  /// The guardian keeps a copy of `socket` open until nothing is left to sweep.
  void entrust(int socket);

  /// Nothing is left for the guardian to sweep or to report.
  void sign_off();

 private:
  Fd link_;
  FdWatch watch_;
  Handlers handlers_;
};

}  // namespace muster
