// `muster doctor` is a launch whose program is the doctor. So it finds its nodes as a job does:
// by flags, through a scheduler, or from a host file.
#pragma once

#include <string_view>

#include "agent/job_spec.hpp"

namespace muster {

/// Stands where the script would. Its one possible argument is --json.
constexpr std::string_view kDoctorProgram = "<doctor>";

/// Examines this node under a guardian, prints the result, and returns the exit status. It forks.
int run_doctor(const JobSpec& spec);

}  // namespace muster
