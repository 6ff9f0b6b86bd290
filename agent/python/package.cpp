#include "agent/python/package.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "agent/folders.hpp"
#include "base/files.hpp"

// The unpacked folder holds "lib", with the package, and "site", with sitecustomize.py and the
// bootstrap under a name of its own.
namespace muster {
namespace {

/// Each file is checked, since cleaners of /tmp remove old ones singly.
void ensure_unpacked(const std::string& path, std::string_view content) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && static_cast<size_t>(status.st_size) == content.size())
    return;
  make_folders(path.substr(0, path.rfind('/')));
  write_file_atomically(path, content, 0600);
}

}  // namespace

std::string unpack_python_package() {
  constexpr std::string_view kBootstrap = "_bootstrap/";
  std::string folder = fmt::format("{}/python/{}", runtime_root(), embedded_package_hash());
  for (const auto& [path, content] : embedded_package()) {
    std::string place = fmt::format("lib/muster/{}", path);
    if (path.starts_with(kBootstrap)) {
      const std::string_view name = path.substr(kBootstrap.size());
      place =
          fmt::format("site/{}{}", name == "sitecustomize.py" ? "" : "_muster_bootstrap/", name);
    }
    ensure_unpacked(fmt::format("{}/{}", folder, place), content);
  }
  return folder;
}

void add_python_path(Environment& environment, const std::string& unpacked, bool bootstrap) {
  std::string& path = environment["PYTHONPATH"];
  path = fmt::format("{}{}{}/lib", path, path.empty() ? "" : ":", unpacked);
  if (bootstrap) path = fmt::format("{}/site:{}", unpacked, path);
}

}  // namespace muster
