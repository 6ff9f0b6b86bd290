// Data-parallel training in C++ and CUDA: a small network learns a made-up function. Gradients are
// summed with NCCL, rank 0 writes checkpoints, and every start resumes from the last one.
//
//   muster --max-restarts 3 --no-python build/bin/train_nccl model.bin [STEPS]
//   muster --nproc-per-node 4 --share-gpu --no-python build/bin/train_nccl model.bin
//
// The batch of each step is the same for any number of ranks, and so is the result.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <muster/nccl.hpp>
#include <stdexcept>
#include <string>

namespace {

constexpr int kInputs = 16;
constexpr int kHidden = 64;
constexpr int kBatch = 256;
constexpr int kParameters = kHidden * kInputs + kHidden;  // Both layers' weights.
constexpr float kLearningRate = 0.02f;
constexpr float kMomentum = 0.9f;
constexpr int kCheckpointEvery = 50;

/// All that a checkpoint holds.
struct State {
  int64_t step;
  float weights[kParameters];
  float velocity[kParameters];
};

/// Summed over the ranks in one collective.
struct Gradient {
  float weights[kParameters];
  float loss;
};

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

void check(ncclResult_t result) {
  if (result != ncclSuccess) throw std::runtime_error(ncclGetErrorString(result));
}

template <typename T>
std::unique_ptr<T, cudaError_t (*)(void*)> on_device() {
  T* memory = nullptr;
  check(cudaMalloc(&memory, sizeof(T)));
  return {memory, cudaFree};
}

/// A number in [-1, 1) that depends on the seed alone.
__host__ __device__ float noise(uint64_t seed) {
  for (int round = 0; round < 3; ++round) seed = (seed ^ (seed >> 29)) * 0x9E3779B97F4A7C15ULL + 1;
  return static_cast<float>(seed >> 40) / (1 << 23) - 1;
}

/// One block for each of this rank's samples, one thread for each hidden unit.
__global__ void forward_backward(const State* state, int64_t step, int rank, int world_size,
                                 Gradient* gradient) {
  __shared__ float input[kInputs];
  __shared__ float output;
  const int unit = threadIdx.x;
  const int64_t sample = step * kBatch + blockIdx.x * world_size + rank;
  if (unit < kInputs) input[unit] = noise(kParameters + sample * kInputs + unit);
  if (unit == 0) output = 0;
  __syncthreads();

  float sum = 0;
  for (int i = 0; i < kInputs; ++i) sum += state->weights[unit * kInputs + i] * input[i];
  const float hidden = tanhf(sum);
  const float outgoing = state->weights[kHidden * kInputs + unit];
  atomicAdd(&output, outgoing * hidden);
  __syncthreads();

  const float error = output - (sinf(2 * input[0]) + 0.5f * input[1] - 0.3f * input[2]);
  const float slope = 2 * error / kBatch;
  if (unit == 0) atomicAdd(&gradient->loss, error * error / kBatch);
  atomicAdd(&gradient->weights[kHidden * kInputs + unit], slope * hidden);
  for (int i = 0; i < kInputs; ++i) {
    atomicAdd(&gradient->weights[unit * kInputs + i],
              slope * outgoing * (1 - hidden * hidden) * input[i]);
  }
}

/// One thread for each parameter.
__global__ void descend(State* state, const Gradient* gradient) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  state->velocity[i] = kMomentum * state->velocity[i] + gradient->weights[i];
  state->weights[i] -= kLearningRate * state->velocity[i];
}

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

State load_or_start(const std::string& path) {
  State state{};
  if (const File file{std::fopen(path.c_str(), "rb"), std::fclose}) {
    if (std::fread(&state, sizeof state, 1, file.get()) == 1) return state;
    throw std::runtime_error(path + " is not a checkpoint of this program");
  }
  for (int i = 0; i < kParameters; ++i) state.weights[i] = 0.25f * noise(i);
  return state;
}

/// Written aside and then renamed, so that a kill at any moment leaves a whole checkpoint.
void save(const State* on_gpu, int64_t step, const std::string& path) {
  const muster::Phase phase("checkpoint", std::chrono::minutes(10));
  State state;
  check(cudaMemcpy(&state, on_gpu, sizeof state, cudaMemcpyDeviceToHost));
  state.step = step;
  const std::string aside = path + ".tmp";
  const File file{std::fopen(aside.c_str(), "wb"), std::fclose};
  if (!file || std::fwrite(&state, sizeof state, 1, file.get()) != 1 ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(aside.c_str(), path.c_str()) != 0) {
    throw std::runtime_error("cannot write " + path);
  }
}

void train(const std::string& path, int64_t steps) {
  muster::Session job;
  if (job.world_size() > kBatch) throw std::runtime_error("more ranks than samples in a batch");
  const muster::Communicator world(job);  // Selects the GPU and connects the ranks.
  const int samples = (kBatch - job.rank() + job.world_size() - 1) / job.world_size();

  State start = job.rank() == 0 ? load_or_start(path) : State{};
  job.broadcast("start", &start, sizeof start);
  std::printf("rank %d (pid %d) starts at step %ld\n", job.rank(), getpid(), start.step);
  const auto state = on_device<State>();
  const auto gradient = on_device<Gradient>();
  check(cudaMemcpy(state.get(), &start, sizeof start, cudaMemcpyHostToDevice));

  for (int64_t step = start.step + 1; step <= steps; ++step) {
    check(cudaMemsetAsync(gradient.get(), 0, sizeof(Gradient)));
    forward_backward<<<samples, kHidden>>>(state.get(), step, job.rank(), job.world_size(),
                                           gradient.get());
    check(cudaGetLastError());
    check(ncclAllReduce(gradient.get(), gradient.get(), sizeof(Gradient) / sizeof(float), ncclFloat,
                        ncclSum, world, nullptr));
    descend<<<kParameters / kHidden, kHidden>>>(state.get(), gradient.get());
    float loss = 0;
    check(cudaMemcpy(&loss, &gradient->loss, sizeof loss, cudaMemcpyDeviceToHost));

    muster::heartbeat(step);
    const bool stop = muster::should_stop(step);  // After SIGTERM: on the same step for all.
    if (job.rank() == 0 && (stop || step == steps || step % kCheckpointEvery == 0)) {
      save(state.get(), step, path);
      std::printf("step %ld loss %.6f\n", step, loss);
    }
    if (stop) break;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw std::runtime_error("usage: train_nccl CHECKPOINT [STEPS]");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  train(argv[1], argc == 3 ? std::stol(argv[2]) : 1000);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "train_nccl: %s\n", error.what());
  return 1;
}
