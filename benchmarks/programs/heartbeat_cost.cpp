// A worker that prints, as JSON, the seconds that one call of each kind takes.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <muster/worker.hpp>

namespace {

template <typename Call>
double seconds_each(const Call& call) {
  constexpr int64_t kCalls = 5'000'000;
  call(0);
  const auto start = std::chrono::steady_clock::now();
  for (int64_t step = 1; step <= kCalls; ++step) call(step);
  return muster::Seconds(std::chrono::steady_clock::now() - start).count() / kCalls;
}

}  // namespace

int main() {
  if (std::getenv("MUSTER_PAGE") == nullptr) return 1;  // The calls would do nothing.
  std::printf("{\"cpp_heartbeat\": %g, \"cpp_should_stop\": %g}\n", seconds_each(muster::heartbeat),
              seconds_each(muster::should_stop));
}
