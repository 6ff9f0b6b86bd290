// Reaches a SLURM job from a login host, through one small step in its allocation. That step runs
// as the job's owner, so the control socket's rule holds from afar.
#pragma once

#include <string>
#include <string_view>

#include "launcher/views/job_finder.hpp"

namespace muster {

/// "1234", or "1234_7" for one job of an array.
bool is_slurm_job_id(std::string_view name);

/// Call it from the main thread, with which the step ends. Throws Error.
FoundJob reach_slurm_job(const std::string& name);

/// The step's side, `muster status --relay`: passes requests from standard input to the job on this
/// host, and its answers to standard output, until either ends. Returns the exit status.
int relay_to_local_job(const std::string& job_id);

}  // namespace muster
