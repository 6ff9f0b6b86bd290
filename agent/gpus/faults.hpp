// What the driver's view adds to a worker's failure.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/gpus/layout.hpp"
#include "agent/gpus/readings.hpp"
#include "rendezvous/verdict.hpp"

namespace muster {

/// Whether an Xid error is the machine's fault. The others are what a bad kernel causes.
bool xid_blames_hardware(int xid);

/// "Xid 79 (fallen off the bus)".
std::string describe_xid(int xid);

/// One GPU's story in one generation.
struct GpuAccount {
  Gpu gpu;
  std::vector<int> ranks;  ///< Those whose GPU it is.
  GpuHealth before;
  GpuHealth after;
  std::vector<int> xids;

  /// What this node's ranks held on it at the failure, where the pids told.
  std::map<int, uint64_t> held_by_rank;
  /// Once the job's processes were gone.
  GpuSample rest;
};

/// Whether the driver has reported nothing amiss with it.
bool is_sound(const GpuAccount& account);

/// Names a hardware fault, which blames the node, or else who shared the GPU that ran out of
/// memory. It says nothing twice.
void add_gpu_evidence(Failure& failure, const std::vector<GpuAccount>& accounts);

}  // namespace muster
