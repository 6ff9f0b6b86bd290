#include "launcher/commands/commands.hpp"
#include "launcher/views/arguments.hpp"
#include "launcher/views/job_finder.hpp"
#include "launcher/views/slurm_relay.hpp"
#include "launcher/views/status_view.hpp"
#include "launcher/views/terminal.hpp"

namespace muster {

int status_command(const Arguments& arguments) {
  const auto given = parse_view_arguments(
      {"status",
       "Show a running job: its state, every rank on every node, and its latest incidents. With "
       "several jobs running and none named, list them.",
       {{"--json", "", "Print JSON, for programs."},
        {"--all", "", "Show a row for every rank, also of a job with more than 64."},
        {"--list", "", "List your jobs on this host, even if there is one or none."},
        {"--relay", "", ""}}},
      arguments);
  if (!given) return 0;
  if (given->has("--relay")) return relay_to_local_job(given->operand);

  const bool json = given->has("--json");
  const bool list = given->has("--list");
  const std::vector<FoundJob> jobs =
      list ? find_local_jobs(given->operand) : find_jobs(given->operand);
  if (!list && jobs.size() == 1) {
    const JobStatus status = parse_status(jobs.front().link->ask("status"));
    print_out(json ? status_json(status, 2) + "\n"
                   : paint_all(status_lines(status, screen_size().columns, given->has("--all")),
                               wants_colour()));
    return 0;
  }
  std::vector<JobStatus> statuses;
  statuses.reserve(jobs.size());
  for (const FoundJob& job : jobs) statuses.push_back(job.status);
  if (json) {
    print_out(status_list_json(statuses, 2) + "\n");
  } else if (!statuses.empty()) {
    print_out(paint_all(job_list_lines(statuses), wants_colour()));
  }
  return 0;
}

}  // namespace muster
