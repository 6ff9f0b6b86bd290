/* A worker in plain C, which uses each call once and then runs until it is told to stop. */
#include <muster/worker.h>
#include <stdio.h>
#include <stdlib.h>

static void check(muster_status status) {
  if (status == MUSTER_OK) return;
  fprintf(stderr, "%s\n", muster_last_error());
  exit(1);
}

int main(void) {
  const char* const keys[] = {"word", "sum"};
  muster_session* job = NULL;
  const char* word = NULL;
  const char* sum = NULL;
  int64_t step = 0;
  int rank = 0;
  int first = 0;

  check(muster_open(200, &job));
  rank = muster_rank(job);
  first = 100 + rank;
  muster_phase_begin("meeting", 200);
  if (rank == muster_world_size(job) - 1) check(muster_set(job, "word", "tern", 4));
  check(muster_add(job, "sum", rank, NULL));
  check(muster_wait(job, keys, 2, 200));
  check(muster_broadcast(job, "first", NULL, 0, &first, sizeof first, 200));
  check(muster_get(job, "word", 200, &word, NULL));
  printf("rank %d of %d: %s %d", rank, muster_world_size(job), word, first);
  check(muster_get(job, "sum", 200, &sum, NULL));
  printf(" %s\n", sum);
  muster_phase_end();

  for (; !muster_should_stop(step); ++step) {
    muster_heartbeat(step);
    check(muster_barrier(job, "step", 200));
    if (step == 0) printf("running\n");
    fflush(stdout);
  }
  printf("stopped at %ld\n", (long)step);
  muster_close(job);
  return 0;
}
