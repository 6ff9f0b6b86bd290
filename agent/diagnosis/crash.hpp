// From the evidence on one worker's end to a Failure that a person can act on. Pure.
#pragma once

#include <optional>
#include <string>

#include "agent/diagnosis/memory.hpp"
#include "agent/diagnosis/traceback.hpp"
#include "agent/gpus/layout.hpp"
#include "agent/worker.hpp"
#include "rendezvous/verdict.hpp"

namespace muster {

struct CrashEvidence {
  double time = 0;
  std::optional<Exit> exit;  ///< Nothing while it still runs.
  bool ended_by_us = false;  ///< It raised, and then had to be killed.
  std::optional<Raised> raised;
  std::string last_errors;
  std::string last_output;
  MemoryFacts memory_before;
  MemoryFacts memory_after;
};

/// "rank 2 (host n1, GPU 2, pid 4711)".
std::string describe_worker(const Worker& worker, const std::string& host, const GpuLayout& layout);

Failure diagnose_crash(const Worker& worker, const CrashEvidence& evidence, const std::string& host,
                       const GpuLayout& layout);

}  // namespace muster
