// The ways of losing a node that are known at once, and not after a silence.
#pragma once

#include "base/text.hpp"
#include "rendezvous/verdict.hpp"

namespace muster {

constexpr const char* kAgentDied = "its agent died";
constexpr const char* kCannotRunWorkers = "cannot run workers: ";
constexpr const char* kIsGone = "is gone";  ///< Of a coordinator that has no successor.

/// For a failure of the kind kNodeLost.
inline bool was_noticed_at_once(const Failure& loss) {
  return contains(loss.summary, kAgentDied) || contains(loss.summary, kCannotRunWorkers) ||
         contains(loss.summary, kIsGone);
}

}  // namespace muster
