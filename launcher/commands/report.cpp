#include <sys/stat.h>

#include "base/files.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/views/arguments.hpp"
#include "launcher/views/page/page.hpp"
#include "launcher/views/report_phrases.hpp"
#include "launcher/views/report_summary.hpp"
#include "launcher/views/terminal.hpp"

namespace muster {
namespace {

bool is_same_regular_file(const std::string& one, const std::string& other) {
  struct stat first {};
  struct stat second {};
  return ::stat(one.c_str(), &first) == 0 && ::stat(other.c_str(), &second) == 0 &&
         S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

}  // namespace

int report_command(const Arguments& arguments) {
  const auto given = parse_view_arguments(
      {"report",
       "Show a job's report: how it ended, its goodput, its incidents and its findings.",
       {{"--html", "PAGE", "Write one self-contained web page instead; - is standard output."},
        {"--full", "", "Show the detail and stacks of every incident, not only of the last."}},
       {"FILE", "", "What the job's --report wrote; - is standard input."}},
      arguments);
  if (!given) return 0;
  const std::string& file = given->operand;
  if (file.empty())
    throw UsageError("name the file that --report wrote; see `muster report --help`");
  const ParsedReport report = load_report(file == "-" ? "/dev/stdin" : file);

  if (!given->has("--html")) {
    print_out(paint_all(report_summary(report, screen_size().columns, given->has("--full")),
                        wants_colour()));
    return 0;
  }
  const std::string& page = given->given.at("--html");
  if (page.empty() || is_same_regular_file(file, page)) {
    throw UsageError("--html: name a file for the page, other than the report itself");
  }
  for (const std::string& caveat : report_caveats(report)) print_remark(caveat);
  if (page == "-") {
    print_out(report_page(report));
  } else {
    write_file_atomically(page, report_page(report));
  }
  return 0;
}

}  // namespace muster
