// A worker that costs nothing, so that only the launcher is timed.
//
// light_worker LOCK SIZE marks its start as "world<WORLD_SIZE>". In a world of SIZE it then fails
// once LOCK is released, as a collective does when a peer dies.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

int main(int count, char** words) {
  const char* world = std::getenv("WORLD_SIZE");
  const char* rank = std::getenv("RANK");
  if (count != 3 || world == nullptr || rank == nullptr) return 2;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // A peer that is ended amid a restart leaves its worker.
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  std::printf("mark world%s 0 %s %d %ld.%09ld\n", world, rank, ::getpid(), now.tv_sec, now.tv_nsec);
  std::fflush(stdout);
  if (std::strcmp(world, words[2]) != 0) ::pause();
  ::flock(::open(words[1], O_RDONLY | O_CLOEXEC), LOCK_SH);
  return 1;
}
