#include "agent/gpus/layout.hpp"

#include "base/text.hpp"

namespace muster {

GpuLayout lay_out_workers(const GpuRequest& request, const Environment&) {
  return {.slots = std::vector<WorkerSlot>(parse_number<size_t>(request.workers).value_or(1))};
}

}  // namespace muster
