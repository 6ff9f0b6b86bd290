// Commands as a test would type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "launcher/options/command_line.hpp"

namespace muster {

using Words = std::vector<std::string>;

inline CommandLine typed(std::string_view line) {
  const auto words = split(line, ' ');
  return parse_command_line({words.begin(), words.end()});
}

}  // namespace muster
