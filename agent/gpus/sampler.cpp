#include "agent/gpus/sampler.hpp"

#include <algorithm>

#include "agent/gpus/nvml.hpp"

namespace muster {

GpuSampler::GpuSampler(Loop& loop, const std::vector<Gpu>& gpus) : background_(loop) {
  for (const Gpu& gpu : gpus) uuids_.push_back(gpu.uuid);
}

bool GpuSampler::available() const { return !std::ranges::all_of(uuids_, &std::string::empty); }

bool GpuSampler::sample(Done done) {
  if (!available() || background_.pending() > 0) return false;
  const auto read = [uuids = uuids_] {
    std::vector<GpuSample> samples;
    samples.reserve(uuids.size());
    for (const std::string& uuid : uuids) {
      samples.push_back(uuid.empty() ? GpuSample{} : Nvml::get().sample(uuid));
    }
    return samples;
  };
  background_.run(read, std::move(done));
  return true;
}

}  // namespace muster
