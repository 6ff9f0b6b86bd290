// A trace of muster's own workings, on stderr when MUSTER_TRACE is set. Any thread may call.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace muster {

bool tracing();
void write_trace(std::string_view line);

template <typename... Args>
void trace(fmt::format_string<Args...> format, Args&&... args) {
  if (tracing()) write_trace(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace muster
