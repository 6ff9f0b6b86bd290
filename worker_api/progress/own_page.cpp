#include "worker_api/progress/own_page.hpp"

#include <cstdlib>

#include "base/shared_memory.hpp"

namespace muster::worker {

layout::Page* map_own_page() {
  const char* path = std::getenv("MUSTER_PAGE");
  SharedMemory memory = path != nullptr ? open_shared_memory(path, sizeof(layout::Page)) : nullptr;
  if (!memory || static_cast<layout::Page*>(memory.get())->mark != layout::kMark) return nullptr;
  return static_cast<layout::Page*>(memory.release());
}

}  // namespace muster::worker
