#include "worker_api/progress/own_page.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/fd.hpp"

namespace muster::worker {

layout::Page* map_own_page() {
  constexpr size_t kSize = sizeof(layout::Page);
  const char* path = std::getenv("MUSTER_PAGE");
  const Fd file(path != nullptr ? ::open(path, O_RDWR | O_CLOEXEC) : -1);
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_size < off_t{kSize}) return nullptr;
  void* memory = ::mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return nullptr;
  auto* page = static_cast<layout::Page*>(memory);
  if (page->mark == layout::kMark) return page;
  ::munmap(memory, kSize);
  return nullptr;
}

}  // namespace muster::worker
