#include "base/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fd.hpp"

namespace muster {
namespace {

SharedMemory map_shared(const Fd& file, size_t bytes) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return {memory == MAP_FAILED ? nullptr : memory, Unmap{bytes}};
}

}  // namespace

void Unmap::operator()(void* memory) const { ::munmap(memory, bytes); }

SharedMemory create_shared_memory(const char* path, std::string_view content) {
  const Fd file(::open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  // Written, not just sized: on a full disk a store to a hole would be a SIGBUS.
  if (!file || !write_all(file.get(), content)) return nullptr;
  return map_shared(file, content.size());
}

SharedMemory open_shared_memory(const char* path, size_t bytes) {
  const Fd file(::open(path, O_RDWR | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) return nullptr;
  return static_cast<size_t>(status.st_size) < bytes ? nullptr : map_shared(file, bytes);
}

}  // namespace muster
