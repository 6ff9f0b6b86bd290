// What every fuzzer shares. Each defines fuzz(), which must hold for any bytes.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/error.hpp"

namespace muster {

void fuzz(std::string_view input);

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}

/// Runs a parser whose one way to refuse is UsageError.
template <typename Parse>
void refusing(Parse parse) {
  try {
    parse();
  } catch (const UsageError& error) {
    require(*error.what() != '\0', "a refusal says why");
  }
}

}  // namespace muster

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  muster::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
