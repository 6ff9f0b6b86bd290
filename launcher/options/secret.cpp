#include "launcher/options/secret.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace muster {

std::string read_secret(std::string_view path) {
  constexpr size_t kLongest = 4096;
  const auto content = read_file(std::string(path), kLongest + 1);
  if (!content) {
    const std::string reason = errno_text();
    throw UsageError(fmt::format("cannot read {}: {}", printable(path), reason));
  }
  if (content->size() > kLongest || trim(*content).empty()) {
    throw UsageError(fmt::format(
        "{} must hold from 1 to {} bytes; make one with: head -c 32 /dev/urandom | base64",
        printable(path), kLongest));
  }
  return std::string(trim(*content));
}

}  // namespace muster
