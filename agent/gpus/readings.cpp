#include "agent/gpus/readings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace muster {

bool is_busy(const GpuSample& sample) {
  const uint64_t desktop = std::min(uint64_t{1} << 30, sample.memory_total.value_or(0) / 10);
  return !sample.processes.empty() || sample.memory_used.value_or(0) > desktop;
}

std::string describe_processes(std::vector<GpuProcess> processes) {
  constexpr size_t kNamed = 4;
  std::ranges::stable_sort(processes, std::greater(), &GpuProcess::memory);
  std::vector<std::string> pieces;
  for (const GpuProcess& process : processes) {
    if (pieces.size() == kNamed) {
      pieces.push_back(fmt::format("and {} more", processes.size() - kNamed));
      break;
    }
    const std::string memory = process.memory ? format_bytes(*process.memory) : "size unknown";
    pieces.push_back(process.visible
                         ? fmt::format("{} (pid {}, {})",
                                       process.name.empty() ? "a process" : process.name,
                                       process.pid, memory)
                         : fmt::format("an unknown process (pid {} outside this container, {})",
                                       process.pid, memory));
  }
  return join(pieces, ", ");
}

}  // namespace muster
