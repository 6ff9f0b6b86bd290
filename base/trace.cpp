#include "base/trace.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>
#include <memory>

namespace muster {

bool tracing() {
  static const bool on = std::getenv("MUSTER_TRACE") != nullptr;
  return on;
}

void write_trace(std::string_view line) {
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("muster", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("muster[%P] %T.%f %v");
    return made;
  }();
  logger->log(spdlog::level::info, spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace muster
