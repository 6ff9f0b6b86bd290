// What a rank's TCP connections have carried. /proc/PID/io leaves out send and recv.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

namespace muster::watchdog {

/// The bytes that each connection has sent and received, by its inode.
using Traffic = std::map<ino_t, long long>;

/// The bytes carried in between. A connection that is new counts in full.
long long carried_between(const Traffic& before, const Traffic& after);

/// The connections of this network namespace at one moment. The kernel is asked at most once, and
/// only if a process has a socket.
class SocketTable {
 public:
  /// Those of these processes, but for the ones at `spared_port`. Empty where the kernel does not
  /// tell, and nothing for want of descriptors or memory.
  std::optional<Traffic> traffic_of(const std::vector<pid_t>& family, int spared_port);

 private:
  struct Entry {
    int port = 0;
    long long bytes = 0;
  };

  bool load(int address_family);
  void take(const char* message, size_t size);

  std::optional<bool> loaded_;
  std::map<ino_t, Entry> entries_;
};

}  // namespace muster::watchdog
