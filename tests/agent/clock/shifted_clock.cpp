// Preloaded, it moves the wall clock by the seconds that the link ./clock-shift points to. Setting
// the real clock would reach every process of the machine.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real =
      reinterpret_cast<int (*)(clockid_t, timespec*)>(::dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = real(clock, time);
  std::array<char, 32> shift{};
  if (clock == CLOCK_REALTIME && ::readlink("clock-shift", shift.data(), shift.size() - 1) > 0) {
    time->tv_sec += std::strtol(shift.data(), nullptr, 10);
  }
  return result;
}
