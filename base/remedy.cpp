#include "base/remedy.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace muster {

std::string with_remedy(const std::exception& error) {
  std::string message = error.what();
  if (contains(message, "ulimit")) return message;
  if (contains(message, errno_text(EMFILE))) {
    message += "; raise the limit on open files (ulimit -n)";
  } else if (contains(message, errno_text(EAGAIN))) {
    message += "; raise the limit on processes and threads (ulimit -u, the cgroup's pids.max)";
  }
  return message;
}

}  // namespace muster
