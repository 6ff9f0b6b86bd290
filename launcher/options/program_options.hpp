// What the workers run, and with which Python.
#pragma once

#include "agent/job_spec.hpp"
#include "launcher/options/command_line.hpp"

namespace muster {

/// The Python is PYTHON_EXEC, else the active environment's, else the one beside this binary, else
/// the one in PATH. Throws UsageError.
ProgramSpec read_program(const CommandLine& line, const Environment& environment);

}  // namespace muster
