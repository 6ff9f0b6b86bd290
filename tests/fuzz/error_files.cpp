#include <algorithm>

#include "agent/diagnosis/traceback.hpp"
#include "fuzz.hpp"

void muster::fuzz(std::string_view input) {
  bool main = false;
  parse_exception_note(input, main);
  parse_error_file(input);
  find_traceback(input);
  const std::string tail = last_lines(input, 3);
  require(std::count(tail.begin(), tail.end(), '\n') <= 3, "no more lines than were asked for");
  require(tail.find('\x1b') == std::string::npos, "no escape sequence is left");
}
