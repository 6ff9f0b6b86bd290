#include "agent/warm/driver_keeper.hpp"

#include <unistd.h>

#include <algorithm>

#include "agent/gpus/shared_library.hpp"
#include "agent/worker_command.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/trace.hpp"

namespace muster::warm {

int keeper_command() {
  const auto start_cuda = SharedLibrary("libcuda.so.1").function<int(unsigned)>("cuInit");
  if (start_cuda == nullptr || start_cuda(0) != 0) return kExitFailure;
  for (;;) ::pause();
}

void DriverKeeper::start() {
  if (keeper_) return;
  std::vector<std::string> gpus;
  for (const WorkerSlot& slot : node_.spec().layout.slots) {
    for (const Gpu& gpu : slot.gpus) {
      if (std::ranges::count(gpus, gpu.id) == 0) gpus.push_back(gpu.id);
    }
  }
  if (gpus.empty()) return;
  Command command{{"/proc/self/exe", kKeeperCommand},
                  worker_command(node_.spec(), Plan{}, 0).environment};
  command.environment["CUDA_VISIBLE_DEVICES"] = join(gpus, ",");
  try {
    keeper_.emplace(node_.children(), command, Child::Role::kHelper,
                    [](Exit exit) { trace("the driver's keeper ended with {}", exit.status()); });
  } catch (const Error& error) {
    trace("no keeper for the driver: {}", error.what());
  }
}

/// The driver may recover from a GPU's fault only once all its users have gone.
void DriverKeeper::amend(Failure& failure) {
  if (failure.node_fault) keeper_.reset();
}

}  // namespace muster::warm
