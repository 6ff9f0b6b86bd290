// Environment variables as a value, so that decisions about them need no process.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace muster {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment current_environment();

/// The variable's value, which may be empty, or nothing if it is unset.
std::optional<std::string> lookup(const Environment& environment, std::string_view name);

/// The executable file that a shell would run for `program` with this environment's PATH.
std::optional<std::string> find_program(std::string_view program, const Environment& environment);

}  // namespace muster
