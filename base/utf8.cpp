#include "base/utf8.hpp"

#include <array>
#include <bit>

namespace muster {

Character take_character(std::string_view& text) {
  constexpr std::array<char32_t, 5> kLeastByLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto ones = static_cast<size_t>(std::countl_one(lead));
  const size_t length = ones == 0 ? 1 : ones;

  bool valid = ones != 1 && length < kLeastByLength.size() && length <= text.size();
  char32_t code = lead & (0x7FU >> ones);
  for (size_t i = 1; valid && i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    valid = (next & 0xC0U) == 0x80;
    code = code << 6U | (next & 0x3FU);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (!valid || code < kLeastByLength.at(length) || code > 0x10FFFF || surrogate) {
    text.remove_prefix(1);
    return {0xFFFD, kReplacementCharacter};
  }
  const Character character{code, text.substr(0, length)};
  text.remove_prefix(length);
  return character;
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) valid += take_character(text).bytes;
  return valid;
}

}  // namespace muster
