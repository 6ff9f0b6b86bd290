// The Python package, which the binary carries so that it needs no installation.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/environment.hpp"

namespace muster {

struct EmbeddedFile {
  std::string_view path;  ///< Below the package's folder.
  std::string_view content;
};

/// Every file of worker_api/python/muster, and a hash of them all. The build generates both.
std::span<const EmbeddedFile> embedded_package();
std::string_view embedded_package_hash();

/// Writes what is missing of the package under runtime_root(), and returns its folder there. Any
/// number of jobs may do so at once. Throws Error.
std::string unpack_python_package();

/// Extends PYTHONPATH, so that `import muster` works and, with `bootstrap`, the bootstrap loads.
void add_python_path(Environment& environment, const std::string& unpacked, bool bootstrap);

}  // namespace muster
