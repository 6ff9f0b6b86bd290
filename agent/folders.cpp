#include "agent/folders.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.hpp"

namespace muster {
namespace {

/// Empty if the folder is now ours alone; else why not.
std::string claim_folder(const std::string& path) {
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return errno_text();
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return errno_text();
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid())
    return "it is not a folder of yours";
  if ((status.st_mode & 022) != 0) return "others may write to it";
  if (::mkdir((path + "/jobs").c_str(), 0700) != 0 && errno != EEXIST) return errno_text();
  return ::access(path.c_str(), W_OK) == 0 ? "" : errno_text();
}

}  // namespace

std::string runtime_root() {
  std::vector<std::string> candidates;
  if (const char* chosen = std::getenv("MUSTER_RUNTIME_DIR"); chosen != nullptr && *chosen != 0) {
    candidates.push_back(std::filesystem::absolute(chosen));
  } else {
    for (const char* base : {"/tmp", static_cast<const char*>(std::getenv("TMPDIR")), "/dev/shm"}) {
      if (base != nullptr) candidates.push_back(fmt::format("{}/muster-{}", base, ::geteuid()));
    }
  }
  for (const std::string& candidate : candidates) {
    if (claim_folder(candidate).empty()) return candidate;
  }
  throw Error(fmt::format("cannot use {}: {}; set MUSTER_RUNTIME_DIR to a private local folder",
                          candidates.front(), claim_folder(candidates.front())));
}

Fd keep_from_cleaners(const std::string& folder) {
  Fd held(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (held) ::flock(held.get(), LOCK_SH | LOCK_NB);
  return held;
}

}  // namespace muster
