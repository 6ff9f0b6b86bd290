#include "agent/diagnosis/known_errors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace muster {
namespace {

enum class Blame { kJob, kPeer, kNode };

/// A row matches text that holds one of `signs`, and `context` too. The first match wins. A remedy
/// may use {workers} and {gpus}, which are this node's counts with their nouns, and {gpu_count}.
struct KnownError {
  std::array<std::string_view, 6> signs;
  std::string_view context;
  std::string_view remedy;
  Blame blame = Blame::kJob;
};

constexpr auto kKnownErrors = std::to_array<KnownError>({
    {.signs = {"uncorrectable ECC error", "uncorrectable NVLink error", "fallen off the bus",
               "GPU is lost", "cudaErrorECCUncorrectable", "NVRM: Xid"},
     .remedy = "this is a fault of the GPU, not of your code; run `muster doctor` on this node, "
               "and leave the GPU out with --gpus until it has been reset or replaced",
     .blame = Blame::kNode},
    {.signs = {"Duplicate GPU detected"},
     .remedy = "two ranks chose the same GPU; this node runs {workers} on {gpus}. Call "
               "torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"])) first and start at most one "
               "worker a GPU (--nproc-per-node {gpu_count}), or share on purpose with --share-gpu"},
    {.signs = {"invalid device ordinal", "cudaErrorInvalidDevice"},
     .remedy = "the worker asked for a GPU that it cannot see; this node runs {workers} on {gpus}. "
               "Start at most one worker a GPU (--nproc-per-node {gpu_count}) or use --share-gpu, "
               "and choose the device by LOCAL_RANK, not by RANK"},
    {.signs = {"No CUDA GPUs are available", "no CUDA-capable device", "Found no NVIDIA driver",
               "no GPUs found"},
     .remedy = "the worker sees no GPU; this node runs {workers} on {gpus}. Check "
               "CUDA_VISIBLE_DEVICES, and that the scheduler or the container was asked for GPUs"},
    {.signs = {"CUDA driver version is insufficient", "NVIDIA driver on your system is too old"},
     .remedy = "the driver is older than the program's CUDA; `muster doctor` shows both versions"},
    {.signs = {"RESOURCE_EXHAUSTED"},
     .remedy = "JAX takes 75% of each GPU that it sees when it starts, which leaves no room beside "
               "PyTorch or another rank; give it a GPU of its own with --reserve-gpus, or set "
               "XLA_PYTHON_CLIENT_PREALLOCATE=false. If it is alone there, shrink the batch"},
    {.signs = {"CUDA out of memory", "CUDA error: out of memory", "cudaErrorMemoryAllocation",
               "CUBLAS_STATUS_ALLOC_FAILED", "Cuda failure 2 'out of memory'"},
     .remedy = "the GPU's memory is full; shrink the batch or accumulate gradients, load "
               "checkpoints with map_location=\"cpu\", and choose idle GPUs with --gpus free"},
    {.signs = {"/dev/shm", "shared memory", "(shm)"},
     .context = "No space left on device",
     .remedy = "/dev/shm is full; enlarge it (docker run --shm-size 8g, or an emptyDir with "
               "medium: Memory), or use fewer DataLoader workers"},
    {.signs = {"insufficient shared memory", "out of shared memory"},
     .remedy = "/dev/shm is too small for the DataLoader; enlarge it (docker run --shm-size 8g, or "
               "an emptyDir with medium: Memory), or lower num_workers"},
    {.signs = {"ncclInvalidUsage", "invalid usage"},
     .remedy = "NCCL was used wrongly, most often by two ranks on one GPU; this node runs "
               "{workers} on {gpus}. Select the device by LOCAL_RANK before the first collective, "
               "or use --share-gpu; NCCL_DEBUG=WARN prints NCCL's own reason"},
    {.signs = {"ncclRemoteError", "remote process exited", "closed by remote peer"},
     .remedy = "a peer went away, or the network between the nodes failed; if no other rank shows "
               "an error, run `muster doctor` across the nodes",
     .blame = Blame::kPeer},
    {.signs = {"Connection closed by peer", "Connection reset by peer",
               "Connection was likely closed", "DistNetworkError"},
     .blame = Blame::kPeer},
    {.signs = {"Broken pipe", "Connection refused", "Socket closed"},
     .context = "gloo",
     .blame = Blame::kPeer},
    {.signs = {"ncclSystemError", "unhandled system error"},
     .remedy = "a system call failed inside NCCL: most often /dev/shm is too small, locked memory "
               "is limited (ulimit -l), or NCCL_SOCKET_IFNAME names the wrong interface. `muster "
               "doctor` checks all three, and NCCL_DEBUG=WARN names the call"},
    {.signs = {"ncclUnhandledCudaError", "unhandled cuda error"},
     .remedy = "a CUDA call failed inside NCCL, often for want of memory or because two GPUs "
               "cannot reach each other; `muster doctor` tests every pair"},
    {.signs = {"Watchdog caught collective operation timeout", "Timed out waiting"},
     .remedy = "this rank gave up waiting for another; while a job is stuck, `muster stacks` "
               "shows where each rank is"},
    {.signs = {"device-side assert triggered", "an illegal memory access"},
     .remedy = "a kernel failed earlier than the line shown, often on an index out of range; "
               "CUDA_LAUNCH_BLOCKING=1 shows the true line"},
    {.signs = {"Expected to have finished reduction in the prior iteration"},
     .remedy = "some parameters got no gradient; freeze them, or pass find_unused_parameters=True "
               "to DistributedDataParallel"},
    {.signs = {"EADDRINUSE", "Address already in use"},
     .remedy = "the script listens on a fixed port that is taken, perhaps by another rank; "
               "MUSTER_FREE_PORT holds a free one that all ranks agree on"},
    {.signs = {"Too many open files"},
     .remedy = "the worker ran out of descriptors; raise `ulimit -n`"},
    {.signs = {"No space left on device", "Disk quota exceeded"},
     .remedy = "a disk is full; free some space, or write elsewhere"},
    {.signs = {"EOF when reading a line", "BdbQuit"},
     .remedy = "only one rank has standard input; --stdin-rank chooses which"},
    {.signs = {"ModuleNotFoundError", "No module named"},
     .remedy = "the workers' Python lacks that module; activate the right environment or set "
               "PYTHON_EXEC. --dry-run shows which Python runs"},
    {.signs = {"required: --local_rank", "required: --local-rank"},
     .remedy = "the script expects the argument of torch.distributed.launch; read LOCAL_RANK from "
               "the environment, or pass --local-rank='${{local_rank}}' after the script"},
});

}  // namespace

Explanation explain_error(std::string_view text, const GpuLayout& layout) {
  const auto shows = [text](std::string_view sign) {
    return !sign.empty() && contains(text, sign);
  };
  for (const KnownError& known : kKnownErrors) {
    if (!contains(text, known.context) ||
        std::none_of(known.signs.begin(), known.signs.end(), shows)) {
      continue;
    }
    return {.remedy = fmt::format(fmt::runtime(known.remedy),
                                  fmt::arg("workers", count_of(std::ssize(layout.slots), "worker")),
                                  fmt::arg("gpus", count_of(std::ssize(layout.gpus), "GPU")),
                                  fmt::arg("gpu_count", std::max<size_t>(layout.gpus.size(), 1))),
            .follows = known.blame == Blame::kPeer,
            .node_fault = known.blame == Blame::kNode};
  }
  return {};
}

}  // namespace muster
