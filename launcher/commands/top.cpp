#include <unistd.h>

#include "launcher/commands/commands.hpp"
#include "launcher/options/values.hpp"
#include "launcher/views/arguments.hpp"
#include "launcher/views/status_view.hpp"
#include "launcher/views/terminal.hpp"
#include "launcher/views/top_screen.hpp"

namespace muster {

int top_command(const Arguments& arguments) {
  const auto given = parse_view_arguments(
      {"top",
       "Watch a running job: a row for each rank, those in trouble first, and its incidents below. "
       "Arrows scroll, s changes the order and q quits. Without a terminal it prints once.",
       {{"--interval", "TIME", "The time between updates (default: 1s)."},
        {"--once", "", "Print once, as without a terminal."}}},
      arguments);
  if (!given) return 0;
  const Duration interval = given->read("--interval", parse_period).value_or(1s);

  FoundJob job = find_one_job(given->operand);
  if (!given->has("--once") && has_screen() && ::isatty(STDIN_FILENO) == 1) {
    return watch_on_screen(std::move(job), interval);
  }
  const JobStatus status = parse_status(job.link->ask("status"));
  print_out(paint_all(status_lines(status, screen_size().columns, true), wants_colour()));
  return 0;
}

}  // namespace muster
