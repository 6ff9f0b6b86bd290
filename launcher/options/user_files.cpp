#include "launcher/options/user_files.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace muster {

std::string read_user_file(std::string_view path, size_t limit) {
  auto content = read_file(std::string(path), limit + 1);
  if (content) return std::move(*content);
  const std::string reason = errno_text();
  throw UsageError(fmt::format("cannot read {}: {}", printable(path), reason));
}

std::string_view plain_text(std::string_view content, std::string_view name, size_t limit) {
  if (content.size() > limit) {
    throw UsageError(fmt::format("{} is over the limit of {}", name, format_bytes(limit)));
  }
  if (content.find('\0') != std::string_view::npos) {
    throw UsageError(fmt::format("{} is UTF-16, or no text at all; save it as UTF-8", name));
  }
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return content.substr(content.starts_with(kMark) ? kMark.size() : 0);
}

std::string quote_wrong_line(std::string_view line) {
  const char* hidden = contains(line, "\xC2\xA0") ? " (it holds a no-break space)"
                       : contains(line, "\r")     ? " (lines must end in LF or CRLF)"
                                                  : "";
  return fmt::format("'{}'{}", printable(line.substr(0, 100)), hidden);
}

}  // namespace muster
