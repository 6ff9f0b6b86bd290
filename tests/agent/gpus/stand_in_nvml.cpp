// A libnvidia-ml.so.1 for machines that have no GPU.
#include <cstdio>
#include <map>

#include "agent/gpus/nvml_api.hpp"
#include "stand_in_machine.hpp"

using namespace muster::nvml;
using namespace stand_in;

struct muster::nvml::OpaqueDevice {
  unsigned index = 0;
  unsigned instance = 0;  // From 1 for MIG instances.
};

struct muster::nvml::OpaqueEventSet {
  std::map<Device, size_t> delivered;
};

namespace {

constexpr unsigned kInstances = 8;

Device handle(unsigned index, unsigned instance = 0) {
  static const auto devices = [] {
    auto* all = new std::array<OpaqueDevice, 64 * kInstances>;
    for (unsigned i = 0; i < all->size(); ++i) (*all)[i] = {i / kInstances, i % kInstances};
    return all;
  }();
  return &devices->at(index * kInstances + instance);
}

std::string uuid_of(Device device) {
  const std::string whole = text(of_gpu(device->index, "uuid"));
  return device->instance == 0 ? whole
                               : "MIG-" + std::to_string(device->instance) + whole.substr(5);
}

Status state_of(Device device) {
  hang_on("nvml_hangs");
  return static_cast<Status>(number(of_gpu(device->index, "status")));
}

template <typename Number>
Status answer(Device device, const char* key, Number* out) {
  *out = static_cast<Number>(number(of_gpu(device->index, key)));
  return state_of(device);
}

Status copy(const std::string& value, char* out, unsigned size) {
  std::snprintf(out, size, "%s", value.c_str());
  return kSuccess;
}

}  // namespace

extern "C" {

Status nvmlInit_v2() {
  hang_on("nvml_hangs");
  return static_cast<Status>(number("nvml_status"));
}

const char* nvmlErrorString(Status status) {
  return status == kGpuLost ? "GPU is lost" : "Unknown Error";
}

Status nvmlSystemGetDriverVersion(char* out, unsigned size) {
  return copy(text("driver"), out, size);
}

Status nvmlSystemGetCudaDriverVersion(int* out) {
  *out = static_cast<int>(number("cuda"));
  return kSuccess;
}

Status nvmlDeviceGetCount_v2(unsigned* out) {
  *out = static_cast<unsigned>(number("count"));
  return kSuccess;
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* out) {
  *out = handle(index);
  return state_of(*out);
}

Status nvmlDeviceGetHandleByUUID(const char* uuid, Device* out) {
  for (unsigned index = 0; index < number("count"); ++index) {
    for (unsigned instance = 0; instance <= number(of_gpu(index, "mig")); ++instance) {
      *out = handle(index, instance);
      if (uuid_of(*out) == uuid) return state_of(*out);
    }
  }
  return kNotFound;
}

Status nvmlDeviceGetUUID(Device device, char* out, unsigned size) {
  return copy(uuid_of(device), out, size);
}

Status nvmlDeviceGetName(Device device, char* out, unsigned size) {
  return copy(text(of_gpu(device->index, "name")), out, size);
}

Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo* out) {
  *out = {.domain = 0xfff0, .bus = device->index};
  return state_of(device);
}

Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *current = *pending = number(of_gpu(device->index, "mig")) != 0 ? 1 : 0;
  return state_of(device);
}

Status nvmlDeviceGetMaxMigDeviceCount(Device /*device*/, unsigned* out) {
  *out = kInstances - 1;
  return kSuccess;
}

Status nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned place, Device* out) {
  *out = handle(device->index, place + 1);
  return place < number(of_gpu(device->index, "mig")) ? kSuccess : kNotFound;
}

Status nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  answer(device, "memory_use", &out->memory);
  return answer(device, "use", &out->gpu);
}

Status nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  answer(device, "total", &out->total);
  return answer(device, "used", &out->used);
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, ProcessInfo* out) {
  const auto listed = numbers(of_gpu(device->index, "processes"));
  const unsigned room = *count;
  *count = static_cast<unsigned>(listed.size() / 2);
  if (*count > room) return kInsufficientSize;
  for (size_t i = 0; i < *count; ++i) {
    out[i] = {.pid = static_cast<unsigned>(listed[2 * i]), .memory = listed[2 * i + 1]};
  }
  return state_of(device);
}

Status nvmlDeviceGetTemperature(Device device, int /*sensor*/, unsigned* out) {
  return answer(device, "celsius", out);
}

Status nvmlDeviceGetTotalEccErrors(Device device, int /*type*/, int /*since*/,
                                   unsigned long long* out) {
  return answer(device, "ecc", out);
}

Status nvmlDeviceGetRemappedRows(Device device, unsigned* /*corrected*/, unsigned* /*uncorrected*/,
                                 unsigned* pending, unsigned* failed) {
  answer(device, "repair_pending", pending);
  return answer(device, "repair_failed", failed);
}

Status nvmlDeviceGetComputeMode(Device device, int* out) {
  return answer(device, "compute_mode", out);
}

Status nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* out) {
  return answer(device, "throttle", out);
}

Status nvmlEventSetCreate(EventSet* out) {
  *out = new OpaqueEventSet;
  return kSuccess;
}

// Every Xid in the file is delivered once, so that a test need not know when the watch began.
Status nvmlDeviceRegisterEvents(Device device, unsigned long long /*types*/, EventSet events) {
  events->delivered[device] = 0;
  return kSuccess;
}

Status nvmlEventSetWait_v2(EventSet events, EventData* out, unsigned /*timeout*/) {
  for (auto& [device, delivered] : events->delivered) {
    const auto xids = numbers(of_gpu(device->index, "xids"));
    if (delivered < xids.size()) {
      *out = {.device = device, .type = kXidEvent, .data = xids[delivered++]};
      return kSuccess;
    }
  }
  return kTimeout;
}

}  // extern "C"
