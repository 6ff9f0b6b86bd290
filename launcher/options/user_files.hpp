// Small files that people write and flags name.
#pragma once

#include <string>
#include <string_view>

namespace muster {

/// Up to one byte more than `limit`, so that a longer file shows. Throws UsageError.
std::string read_user_file(std::string_view path, size_t limit);

/// The content without a byte-order mark. Throws UsageError, naming the file, if it is longer than
/// `limit` or is no 8-bit text.
std::string_view plain_text(std::string_view content, std::string_view name, size_t limit);

/// The start of a wrong line, in quotes, with a word on any fault in it that cannot be seen.
std::string quote_wrong_line(std::string_view line);

}  // namespace muster
