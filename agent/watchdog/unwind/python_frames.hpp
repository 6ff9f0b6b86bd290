// Python stacks, read from outside the process: it may be stopped, hold the GIL or sit in a driver.
#pragma once

#include <sys/types.h>

#include <vector>

#include "agent/watchdog/stacks/stack.hpp"
#include "agent/watchdog/unwind/memory.hpp"

namespace muster::watchdog {

/// For CPython 3.8 to 3.14 with the GIL, whose _PyRuntime lies at `runtime`. None for any other.
std::vector<ThreadStack> read_python_stacks(const ProcessMemory& memory, pid_t pid, Address runtime,
                                            int minor);

/// What py-spy says, if it is on PATH and answers in time.
std::vector<ThreadStack> ask_py_spy(pid_t pid);

}  // namespace muster::watchdog
