// Ranks greet each other through the store. It needs no GPU.
//
//   muster --nproc-per-node 4 --no-python build/bin/hello
#include <iostream>
#include <muster/worker.hpp>
#include <string>

int main() try {
  muster::Session job;
  const std::string me = std::to_string(job.rank());
  const std::string next = std::to_string((job.rank() + 1) % job.world_size());

  job.set("greeting/" + me, "hello from rank " + me);
  const std::string heard = job.get("greeting/" + next);  // Waits until it is there.
  std::cout << "rank " + me + " of " + std::to_string(job.world_size()) + " heard: " + heard + "\n"
            << std::flush;

  job.add("sum", job.rank());
  job.barrier();
  if (job.rank() == 0) std::cout << "the ranks add up to " + job.get("sum") + "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "hello: " << error.what() << '\n';
  return 1;
}
