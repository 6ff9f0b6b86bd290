#include <limits>

#include "launcher/commands/commands.hpp"
#include "launcher/options/values.hpp"
#include "launcher/views/arguments.hpp"
#include "launcher/views/log_reader.hpp"

namespace muster {

int logs_command(const Arguments& arguments) {
  const auto given = parse_view_arguments(
      {"logs",
       "Show what the workers of a running job have printed, on any node: the last few MiB of "
       "each, from both streams. Lines are labelled if they come from several ranks.",
       {{"--rank", "RANKS", "Only these global ranks, such as 2 or 0,4-7."},
        {"-n,--lines", "N", "Only the last N lines of each rank."},
        {"-f,--follow", "", "Go on printing, across restarts, until the job ends."}}},
      arguments);
  if (!given) return 0;
  const auto rank_list = [](std::string_view text) { return parse_integers(text, 1'000'000); };
  const LogChoice choice{
      .ranks = given->read("--rank", rank_list).value_or(std::vector<int>()),
      .last_lines = given->read("--lines", integer_in(0, std::numeric_limits<int>::max())),
      .follow = given->has("--follow")};
  FoundJob job = find_one_job(given->operand);
  return print_logs(job, choice);
}

}  // namespace muster
