// A training loop with a fault in it: `planted FAULT RANK`. On NCCL it sends no heartbeat and
// prints nothing, so that NCCL's own counts are all there is to see.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <muster/worker.hpp>
#include <mutex>
#include <string>
#include <thread>

#ifdef PLANTED_ON_NCCL
#include <muster/nccl.hpp>
#endif

namespace {

using namespace std::chrono_literals;

#ifdef PLANTED_ON_NCCL
class Ranks {
 public:
  explicit Ranks(muster::Session& job) : world_(job) {
    if (cudaMalloc(&numbers_, 1024) != cudaSuccess) std::abort();
  }

  void meet(int /*step*/) {
    const ncclResult_t result =
        ncclAllReduce(numbers_, numbers_, 1, ncclInt, ncclMax, world_, nullptr);
    if (result != ncclSuccess || cudaDeviceSynchronize() != cudaSuccess) std::abort();
  }

 private:
  muster::Communicator world_;
  void* numbers_ = nullptr;
};
#else
class Ranks {
 public:
  explicit Ranks(muster::Session& job) : job_(job) {}

  void meet(int step) {
    job_.barrier();
    muster::heartbeat(step);
  }

 private:
  muster::Session& job_;
};
#endif

void load_batch(const std::string& fault) {
  static std::mutex mutex;
  static volatile bool ready = false;
  if (fault == "sleep") std::this_thread::sleep_for(1h);  // planted: sleep
  if (fault == "stop") std::raise(SIGSTOP);               // planted: stop
  if (fault == "exit") std::_Exit(0);
  // clang-format off
  if (fault == "spin") while (!ready) {}  // planted: spin
  // clang-format on
  if (fault == "deadlock") {
    std::thread([] {
      mutex.lock();
      ready = true;
      ::pause();
    }).detach();
    while (!ready) std::this_thread::yield();
    mutex.lock();  // planted: deadlock
  }
  if (fault == "phase") {
    const muster::Phase saving("checkpoint", 1s);
    ::pause();  // planted: phase
  }
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) return 2;
  muster::Session job;
  const std::string fault = job.rank() == std::stoi(words[2]) ? words[1] : "";
  if (fault == "absent") ::pause();  // planted: absent
  Ranks ranks(job);
  const bool healthy = std::string(words[1]) == "none";
  for (int step = 0; step < (healthy ? 150 : 10); ++step) {
    if (step == 5) load_batch(fault);
    if (healthy) std::this_thread::sleep_for(40ms);
    ranks.meet(step);
  }
  return 0;
} catch (const std::exception&) {
  return 1;
}
