// --config: flags in a TOML file.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "launcher/options/settings.hpp"

namespace muster {

constexpr size_t kLargestConfig = 64 << 10;

struct ConfigFile {
  std::vector<std::pair<const Flag*, Setting>> settings;
  std::vector<std::string> program;  ///< From the keys "script" and "args".
};

/// `name` is for messages and origins. Throws UsageError, with the line.
ConfigFile parse_config(std::string_view text, std::string_view name);

}  // namespace muster
