// Small files in the runtime folder that two processes map, to share their bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace muster {

struct Unmap {
  size_t bytes = 0;
  void operator()(void* memory) const;
};

/// It stays valid after the file is gone.
using SharedMemory = std::unique_ptr<void, Unmap>;

/// Makes a file of that content, in place of any that was there. Null, with errno, on failure.
SharedMemory create_shared_memory(const char* path, std::string_view content);

/// Null if the file is missing or shorter.
SharedMemory open_shared_memory(const char* path, size_t bytes);

}  // namespace muster
