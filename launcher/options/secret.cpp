#include "launcher/options/secret.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/options/user_files.hpp"

namespace muster {

std::string new_secret() { return random_word(52); }

std::string read_secret(std::string_view path) {
  constexpr size_t kLongest = 4096;
  const std::string content = read_user_file(path, kLongest);
  if (content.size() > kLongest || trim(content).empty()) {
    throw UsageError(fmt::format(
        "{} must hold from 1 to {} bytes; make one with: head -c 32 /dev/urandom | base64",
        printable(path), kLongest));
  }
  return std::string(trim(content));
}

}  // namespace muster
