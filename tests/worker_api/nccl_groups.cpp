// Four ranks sum over the whole job and over named groups, and then one gives up on a group.
#include <iostream>
#include <muster/nccl.hpp>
#include <string>

namespace {

/// "<rank in the communicator>/<its size>=<the sum of the members' numbers>".
std::string sum_over(ncclComm_t communicator, int number) {
  int* on_gpu = nullptr;
  int place = 0;
  int size = 0;
  if (cudaMalloc(reinterpret_cast<void**>(&on_gpu), sizeof number) != cudaSuccess ||
      cudaMemcpy(on_gpu, &number, sizeof number, cudaMemcpyHostToDevice) != cudaSuccess ||
      ncclAllReduce(on_gpu, on_gpu, 1, ncclInt, ncclSum, communicator, nullptr) != ncclSuccess ||
      cudaMemcpy(&number, on_gpu, sizeof number, cudaMemcpyDeviceToHost) != cudaSuccess ||
      ncclCommUserRank(communicator, &place) != ncclSuccess ||
      ncclCommCount(communicator, &size) != ncclSuccess || cudaFree(on_gpu) != cudaSuccess) {
    throw std::runtime_error("CUDA or NCCL failed");
  }
  return std::to_string(place) + "/" + std::to_string(size) + "=" + std::to_string(number);
}

}  // namespace

int main() try {
  muster::Session job;
  const int number = 1 << job.rank();
  const muster::Communicator world(job);
  const muster::Communicator half(job, "half",
                                  job.rank() % 2 == 0 ? std::vector{0, 2} : std::vector{3, 1});
  std::string line = "rank " + std::to_string(job.rank()) + ": world " + sum_over(world, number);
  line += " half " + sum_over(half, number);
  std::cout << line + "\n" << std::flush;
  try {
    if (job.rank() == 1) const muster::Communicator never(job, "trio", {1, 2, 3}, {});
  } catch (const muster::WorkerError& error) {
    std::cout << error.what() + std::string("\n") << std::flush;
  }
  job.barrier();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() + std::string("\n");
  return 1;
}
