#include <fmt/core.h>

#include <thread>

#include "launcher/commands/commands.hpp"
#include "launcher/views/arguments.hpp"
#include "launcher/views/job_finder.hpp"
#include "launcher/views/terminal.hpp"

namespace muster {

int stop_command(const Arguments& arguments) {
  const auto given = parse_view_arguments(
      {"stop",
       "Stop a running job on every node. Its workers get SIGTERM, and the job's "
       "--shutdown-timeout to save a checkpoint.",
       {{"--no-wait", "", "Do not wait until the job has ended and written its report."}}},
      arguments);
  if (!given) return 0;
  const FoundJob job = find_one_job(given->operand);
  print_remark(fmt::format("stopping job {}", parse_status(job.link->ask("stop")).id));
  if (given->has("--no-wait")) return 0;
  while (!job.link->has_ended()) std::this_thread::sleep_for(20ms);
  print_remark(JobEnded().what());
  return 0;
}

}  // namespace muster
