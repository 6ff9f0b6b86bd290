// From settings to a JobSpec.
#pragma once

#include "agent/job_spec.hpp"
#include "launcher/options/command_line.hpp"

namespace muster {

/// Checks and reads what is the same on every machine: all but the program, the layout of the
/// workers and the secret. Throws UsageError.
JobSpec read_job(const Settings& settings, const Environment& environment);

/// Adds the rest, by looking at this machine. Throws UsageError.
void fit_to_machine(JobSpec& spec, const CommandLine& line);

}  // namespace muster
