#include "base/time.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace muster {

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Duration parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits{
      {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
  constexpr double kTenYears = 3650.0 * 86400;
  text = trim(text);
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const std::string_view unit = trim(text.substr(static_cast<size_t>(end - text.data())));
  for (const auto& [name, seconds] : kUnits) {
    if (error == std::errc() && unit == name && count >= 0 && count * seconds <= kTenYears) {
      return from_seconds(count * seconds);
    }
  }
  throw UsageError(fmt::format(
      "'{}' is not a duration; give seconds, or a number with a unit (90s, 10m, 2h), up to 3650d",
      printable(text)));
}

std::string format_duration(Duration span) {
  const double seconds = to_seconds(span);
  if (seconds < 0.9995) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 59.5) return fmt::format("{:.{}g} s", seconds, 2);
  const auto whole = std::chrono::round<std::chrono::seconds>(span).count();
  const auto pair = [](long big, const char* big_unit, long small, const char* small_unit) {
    return small == 0 ? fmt::format("{} {}", big, big_unit)
                      : fmt::format("{} {} {} {}", big, big_unit, small, small_unit);
  };
  return whole < 3600 ? pair(whole / 60, "min", whole % 60, "s")
                      : pair(whole / 3600, "h", whole % 3600 / 60, "min");
}

}  // namespace muster
