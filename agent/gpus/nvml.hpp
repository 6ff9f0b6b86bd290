// NVIDIA's management library, loaded at run time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/gpus/nvml_api.hpp"
#include "agent/gpus/readings.hpp"
#include "agent/gpus/shared_library.hpp"

namespace muster {

/// An error that the driver reported. Its number says whether the program or the GPU is at fault.
struct XidEvent {
  std::string uuid;
  int xid = 0;
};

/// Any thread may call, but never the loop's: with a sick GPU, every call can block for ever.
class Nvml {
 public:
  /// Whether the library is there. This does not touch the driver.
  static bool installed();

  /// Initialised on first use. A process that has called this must not fork and go on using it.
  static const Nvml& get();

  bool ready() const { return status_ == nvml::kSuccess; }
  /// Why it is not ready. Empty where there simply is no driver.
  std::string problem() const;

  std::string driver_version() const;
  /// The newest CUDA that the driver runs, as 12040 for 12.4.
  std::optional<int> cuda_version() const;

  /// In PCI order, with a GPU in MIG mode replaced by its instances, and without their load.
  std::vector<GpuDevice> devices() const;
  GpuSample sample(const std::string& uuid) const;
  GpuHealth health(const std::string& uuid) const;

  /// Starts to queue these GPUs' Xid errors, for good. Null if the driver will not.
  nvml::EventSet watch_xids(const std::vector<std::string>& uuids) const;
  /// Those that came since the last call, at most 64.
  std::vector<XidEvent> take_xids(nvml::EventSet events) const;

 private:
  Nvml();

  template <typename... Args>
  nvml::Status call(const char* name, Args... args) const {
    const auto function = library_.function<nvml::Status(Args...)>(name);
    return function != nullptr ? function(args...) : nvml::kFunctionNotFound;
  }
  template <typename... Args>
  std::string text(const char* name, Args... args) const;

  std::string status_text(nvml::Status status) const;
  std::vector<GpuDevice> instances(nvml::Device handle, const GpuDevice& parent) const;
  std::optional<std::vector<GpuProcess>> processes(nvml::Device handle) const;

  SharedLibrary library_;
  nvml::Status status_;
};

}  // namespace muster
