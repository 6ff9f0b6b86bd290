// One worker of one generation, as the services see it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "agent/process/command.hpp"

namespace muster {

enum class Stream { kOut, kErr };

struct Worker {
  int rank = 0;
  int local_rank = 0;
  Command command;
  pid_t pid = 0;  ///< 0 until it has started.
  std::optional<Exit> exit;

  /// Private to the user, on a local disk, and new in each generation: MUSTER_WORKER_DIR.
  std::string runtime_folder;

  bool running() const { return pid != 0 && !exit; }
};

/// A datagram that one of a worker's processes sent to the socket in MUSTER_NOTES: a JSON object
/// of at most 128 KiB, with "type", "rank", "generation" and "pid".
struct Note {
  std::string type;
  pid_t pid = 0;
  std::string json;  ///< The whole object.
};

}  // namespace muster
