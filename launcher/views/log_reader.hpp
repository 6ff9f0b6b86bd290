// The client's side of `muster logs`.
#pragma once

#include <optional>
#include <vector>

#include "launcher/views/job_finder.hpp"

namespace muster {

struct LogChoice {
  std::vector<int> ranks;  ///< None for all.
  std::optional<int> last_lines;
  bool follow = false;
};

/// Prints the output, and returns the exit status: 1 if some rank's node gave none. Throws Error.
int print_logs(FoundJob& job, const LogChoice& choice);

}  // namespace muster
