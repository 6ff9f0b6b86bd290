// A hash map from keys that is searched by view, so that a look-up allocates nothing.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace muster::store {

struct KeyHash : std::hash<std::string_view> {
  using is_transparent = void;
};

template <typename Mapped>
using KeyMap = std::unordered_map<std::string, Mapped, KeyHash, std::equal_to<>>;

}  // namespace muster::store
