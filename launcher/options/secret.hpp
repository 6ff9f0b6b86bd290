// The secret by which a job's nodes know each other.
#pragma once

#include <string>
#include <string_view>

namespace muster {

/// The file's content without the blanks around it. Throws UsageError.
std::string read_secret(std::string_view path);

}  // namespace muster
