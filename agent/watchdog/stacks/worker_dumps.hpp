// The stacks that a Python worker writes itself: the last resort where its memory is closed to us.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "agent/watchdog/stacks/stack.hpp"

namespace muster::watchdog {

/// Signals the process, if its bootstrap handles that signal. Returns the file that the dump will
/// appear in, else nothing. Such a dump can crash a thread that runs, so it is for doomed jobs
/// only.
std::string request_dump(pid_t pid, const std::string& worker_folder);

/// Reads what faulthandler writes.
std::vector<ThreadStack> parse_dump(std::string_view text, pid_t pid);

}  // namespace muster::watchdog
