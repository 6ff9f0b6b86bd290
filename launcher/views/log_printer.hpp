// Turns pieces of several ranks' output into lines that do not mix.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace muster {

class LogPrinter {
 public:
  static constexpr size_t kMaxLine = 64 << 10;  ///< A longer one is broken.

  /// Without labels, output passes through as it is.
  explicit LogPrinter(bool labelled) : labelled_(labelled) {}

  void use_labels() { labelled_ = true; }

  /// What can be printed now.
  std::string add(int rank, std::string_view text);

  /// The lines that were never finished.
  std::string finish();

 private:
  struct Pending {
    std::string line;
    bool after_return = false;
  };

  bool labelled_;
  std::map<int, Pending> pending_;
};

}  // namespace muster
