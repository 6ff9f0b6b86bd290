// Reads what a dying Python process leaves behind. Pure; any bytes are accepted.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace muster {

struct Raised {
  std::string error;  ///< "ValueError: boom"; it may go on for several lines.
  std::string where;  ///< "train.py:41 in load": the innermost frame of the user's own code.
  std::string traceback;
};

/// From the JSON of an "exception" note. `main` is set if it is from the outermost process.
std::optional<Raised> parse_exception_note(std::string_view json, bool& main);

/// From the error.json that torch's @record decorator writes, in either of its forms.
std::optional<Raised> parse_error_file(std::string_view json);

/// The last traceback in a worker's output, or the last dump by faulthandler, if it is near the
/// end.
std::optional<Raised> find_traceback(std::string_view output);

/// The last `count` lines, as a terminal would have left them, without escape sequences.
std::string last_lines(std::string_view output, size_t count);

}  // namespace muster
