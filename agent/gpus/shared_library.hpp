// A library that is loaded at run time, so that muster runs where it is missing.
#pragma once

#include <string>

namespace muster {

/// Never unloaded: the GPU libraries leave threads behind.
class SharedLibrary {
 public:
  /// Searches as the dynamic linker does, unless `name` has a slash.
  explicit SharedLibrary(const std::string& name);

  explicit operator bool() const { return handle_ != nullptr; }
  /// Why it could not be loaded.
  const std::string& error() const { return error_; }

  /// Null if the library or the symbol is missing.
  template <typename Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
  std::string error_;
};

}  // namespace muster
