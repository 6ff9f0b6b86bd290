// Errors that many people meet, and what to do about each.
#pragma once

#include <string>
#include <string_view>

#include "agent/gpus/layout.hpp"

namespace muster {

struct Explanation {
  std::string remedy;       ///< Empty if the error is not a known one.
  bool follows = false;     ///< It is what a rank says when a peer has gone.
  bool node_fault = false;  ///< It blames the machine.
};

/// Looks `text`, the end of a traceback or of a worker's output, up in the table. Pure.
Explanation explain_error(std::string_view text, const GpuLayout& layout);

}  // namespace muster
