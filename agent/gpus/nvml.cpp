#include "agent/gpus/nvml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/procfs.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

constexpr const char* kNvmlName = "libnvidia-ml.so.1";

GpuProcess identify_gpu_process(const nvml::ProcessInfo& info) {
  GpuProcess process{.pid = static_cast<pid_t>(info.pid)};
  if (info.memory != nvml::kUnknownMemory) process.memory = info.memory;
  // Some sandboxes give every process the pid 0 or 1.
  process.visible = process.pid > 1 && (::kill(process.pid, 0) == 0 || errno == EPERM);
  if (const auto stat = process.visible ? process_stat(process.pid) : std::nullopt) {
    process.name = printable(stat->name);
  }
  return process;
}

}  // namespace

bool Nvml::installed() { return static_cast<bool>(SharedLibrary(kNvmlName)); }

const Nvml& Nvml::get() {
  static const Nvml* const instance = new Nvml;  // A thread may still be inside it at exit.
  return *instance;
}

Nvml::Nvml()
    : library_(kNvmlName), status_(library_ ? call("nvmlInit_v2") : nvml::kDriverNotLoaded) {}

template <typename... Args>
std::string Nvml::text(const char* name, Args... args) const {
  std::array<char, 97> buffer{};
  call(name, args..., buffer.data(), static_cast<unsigned>(buffer.size() - 1));
  return printable(buffer.data());
}

std::string Nvml::status_text(nvml::Status status) const {
  const auto describe = library_.function<const char*(nvml::Status)>("nvmlErrorString");
  return describe != nullptr ? describe(status) : fmt::format("NVML error {}", status);
}

std::string Nvml::problem() const {
  if (ready() || status_ == nvml::kDriverNotLoaded) return "";
  if (status_ == nvml::kVersionMismatch) {
    return "the NVIDIA library and kernel module differ in version, as after an upgrade with no "
           "reboot";
  }
  return "NVML cannot start: " + status_text(status_);
}

std::string Nvml::driver_version() const { return text("nvmlSystemGetDriverVersion"); }

std::optional<int> Nvml::cuda_version() const {
  int version = 0;
  if (call("nvmlSystemGetCudaDriverVersion", &version) != nvml::kSuccess) return std::nullopt;
  return version;
}

std::vector<GpuDevice> Nvml::devices() const {
  std::vector<GpuDevice> found;
  unsigned count = 0;
  call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    GpuDevice device{.index = static_cast<int>(index)};
    nvml::Device handle = nullptr;
    if (const auto status = call("nvmlDeviceGetHandleByIndex_v2", index, &handle)) {
      device.problem = status_text(status);
      // Forbidden GPUs belong to other jobs, and CUDA does not count them either.
      if (status != nvml::kNoPermission) found.push_back(device);
      continue;
    }
    device.uuid = text("nvmlDeviceGetUUID", handle);
    device.model = text("nvmlDeviceGetName", handle);
    if (nvml::PciInfo pci{}; call("nvmlDeviceGetPciInfo_v3", handle, &pci) == nvml::kSuccess) {
      device.pci = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
    }
    const auto parts = instances(handle, device);
    found.insert(found.end(), parts.begin(), parts.end());
    if (parts.empty()) found.push_back(device);
  }
  return found;
}

std::vector<GpuDevice> Nvml::instances(nvml::Device handle, const GpuDevice& parent) const {
  unsigned enabled = 0;
  unsigned pending = 0;
  unsigned places = 0;
  call("nvmlDeviceGetMigMode", handle, &enabled, &pending);
  if (enabled != 0) call("nvmlDeviceGetMaxMigDeviceCount", handle, &places);
  std::vector<GpuDevice> found;
  for (unsigned place = 0; place < places; ++place) {
    nvml::Device part = nullptr;
    if (call("nvmlDeviceGetMigDeviceHandleByIndex", handle, place, &part) == nvml::kSuccess) {
      found.push_back(parent);
      found.back().uuid = text("nvmlDeviceGetUUID", part);
    }
  }
  return found;
}

std::optional<std::vector<GpuProcess>> Nvml::processes(nvml::Device handle) const {
  std::vector<nvml::ProcessInfo> infos(1024);
  auto count = static_cast<unsigned>(infos.size());
  auto status = call("nvmlDeviceGetComputeRunningProcesses_v3", handle, &count, infos.data());
  if (status == nvml::kFunctionNotFound) {
    status = call("nvmlDeviceGetComputeRunningProcesses_v2", handle, &count, infos.data());
  }
  if (status != nvml::kSuccess) return std::nullopt;
  infos.resize(std::min<size_t>(count, infos.size()));
  std::vector<GpuProcess> found(infos.size());
  std::ranges::transform(infos, found.begin(), identify_gpu_process);
  return found;
}

GpuSample Nvml::sample(const std::string& uuid) const {
  GpuSample sample{.uuid = uuid};
  nvml::Device handle = nullptr;
  if (call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle) != nvml::kSuccess) return sample;
  if (nvml::Utilization use{};
      call("nvmlDeviceGetUtilizationRates", handle, &use) == nvml::kSuccess) {
    sample.use = use.gpu;
    sample.memory_use = use.memory;
  }
  if (nvml::MemoryV2 now; call("nvmlDeviceGetMemoryInfo_v2", handle, &now) == nvml::kSuccess) {
    sample.memory_used = now.used;
    sample.memory_total = now.total;
  } else if (nvml::MemoryV1 old{};
             call("nvmlDeviceGetMemoryInfo", handle, &old) == nvml::kSuccess) {
    sample.memory_used = old.used;
    sample.memory_total = old.total;
  }
  if (auto listed = processes(handle)) {
    sample.processes = std::move(*listed);
    sample.pids_are_ours = std::ranges::all_of(sample.processes, &GpuProcess::visible);
  }
  return sample;
}

GpuHealth Nvml::health(const std::string& uuid) const {
  const auto gone = [](nvml::Status status) {
    return status == nvml::kGpuLost || status == nvml::kResetRequired;
  };
  nvml::Device handle = nullptr;
  if (const auto status = call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle)) {
    return {.lost = gone(status)};
  }
  call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", handle, &handle);

  GpuHealth health;
  unsigned celsius = 0;
  const auto answer = call("nvmlDeviceGetTemperature", handle, 0, &celsius);
  health.lost = gone(answer);
  if (answer == nvml::kSuccess) health.celsius = celsius;
  if (unsigned long long errors = 0;
      call("nvmlDeviceGetTotalEccErrors", handle, nvml::kUncorrectedErrors, nvml::kSinceDriverLoad,
           &errors) == nvml::kSuccess) {
    health.uncorrected_errors = errors;
  }

  unsigned rows = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (call("nvmlDeviceGetRemappedRows", handle, &rows, &rows, &pending, &failed) !=
      nvml::kSuccess) {
    call("nvmlDeviceGetRetiredPagesPendingStatus", handle, &pending);  // Before Ampere.
  }
  health.repair_pending = pending != 0;
  health.repair_failed = failed != 0;

  int mode = 0;
  call("nvmlDeviceGetComputeMode", handle, &mode);
  health.compute_prohibited = mode == nvml::kComputeProhibited;
  health.exclusive = mode == nvml::kComputeExclusive;

  unsigned long long reasons = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", handle, &reasons) != nvml::kSuccess) {
    call("nvmlDeviceGetCurrentClocksThrottleReasons", handle, &reasons);
  }
  if ((reasons & nvml::kThermalSlowdown) != 0) health.slowdowns.emplace_back("heat");
  if ((reasons & nvml::kPowerBrake) != 0) health.slowdowns.emplace_back("the power supply");
  if ((reasons & nvml::kHardwareSlowdown) != 0 && health.slowdowns.empty()) {
    health.slowdowns.emplace_back("its hardware protection");
  }
  return health;
}

nvml::EventSet Nvml::watch_xids(const std::vector<std::string>& uuids) const {
  nvml::EventSet events = nullptr;
  if (call("nvmlEventSetCreate", &events) != nvml::kSuccess) return nullptr;
  for (const std::string& uuid : uuids) {
    nvml::Device handle = nullptr;
    if (call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle) == nvml::kSuccess) {
      call("nvmlDeviceRegisterEvents", handle, nvml::kXidEvent, events);
    }
  }
  return events;
}

std::vector<XidEvent> Nvml::take_xids(nvml::EventSet events) const {
  std::vector<XidEvent> found;
  nvml::EventData event{};
  while (events != nullptr && found.size() < 64 &&
         call("nvmlEventSetWait_v2", events, &event, 0U) == nvml::kSuccess) {
    found.push_back({text("nvmlDeviceGetUUID", event.device), static_cast<int>(event.data)});
  }
  return found;
}

}  // namespace muster
