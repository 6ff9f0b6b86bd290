#include "agent/gpus/release.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/gpus/faults.hpp"
#include "agent/gpus/inventory.hpp"
#include "base/text.hpp"
#include "base/trace.hpp"

namespace muster {
namespace {

constexpr uint64_t kMemorySlack = 128 << 20;  // Less than any CUDA context.

std::vector<uint64_t> unowned_on_each(const std::vector<GpuSample>& samples) {
  std::vector<uint64_t> amounts(samples.size());
  std::ranges::transform(samples, amounts.begin(), unowned_memory);
  return amounts;
}

}  // namespace

MemoryRelease::MemoryRelease(Node& node, std::vector<Gpu> gpus)
    : node_(node),
      gpus_(std::move(gpus)),
      sampler_(node.loop(), gpus_),
      limit_(nvml_time_limit(node.spec().environment) / 2),
      pause_(node.loop()),
      deadline_(node.loop()) {}

void MemoryRelease::before_start(const Task& ready) {
  if (deadline_.pending()) {
    ready_ = ready;
    return;
  }
  // The workers do not wait for this: they take longer to reach a GPU than NVML does.
  sampler_.sample([this](const std::vector<GpuSample>& samples) {
    before_ = unowned_on_each(samples);
    trace("gpus: noted the memory in use");
  });
  ready();
}

void MemoryRelease::swept(const Task& done) {
  ready_ = nullptr;
  if (!before_.empty() && !deadline_.pending()) {
    generation_ = node_.plan()->generation;
    latest_.clear();
    deadline_.after(limit_, [this] { give_up(); });
    look();
  }
  done();
}

void MemoryRelease::look() {
  pause_.after(20ms, [this] { look(); });
  sampler_.sample([this](const std::vector<GpuSample>& samples) {
    if (!deadline_.pending()) return;
    latest_ = unowned_on_each(samples);
    const auto back = [](uint64_t now, uint64_t before) { return now <= before + kMemorySlack; };
    if (!std::ranges::equal(latest_, before_, back)) {
      return trace("gpus: waiting for the memory to come back");
    }
    node_.events().publish(Milestone{Milestone::Kind::kReleased, generation_, Clock::now()});
    finish();
  });
}

void MemoryRelease::give_up() {
  std::vector<std::string> held;
  for (size_t i = 0; i < latest_.size(); ++i) {
    if (latest_[i] <= before_[i] + kMemorySlack) continue;
    held.push_back(fmt::format("GPU {} still has {} more in use than before", gpus_[i].label(),
                               format_bytes(latest_[i] - before_[i])));
  }
  node_.events().publish(
      Notice{fmt::format("{} after {}; going on all the same",
                         held.empty() ? "the NVIDIA driver has not answered" : join(held, ", "),
                         format_duration(limit_)),
             true});
  finish();
}

void MemoryRelease::finish() {
  deadline_.cancel();
  pause_.cancel();
  if (!latest_.empty()) before_ = latest_;
  if (ready_) std::exchange(ready_, nullptr)();
}

}  // namespace muster
