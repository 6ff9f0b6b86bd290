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
  bool blames_jax = false;  ///< It holds only because `jax_preallocates`.
};

/// Looks `text`, the end of a traceback or of a worker's output, up in the table. Pure.
/// `jax_preallocates`: a worker has loaded JAX, set to take its GPU memory up front.
Explanation explain_error(std::string_view text, const GpuLayout& layout,
                          bool jax_preallocates = false);

}  // namespace muster
