// `muster run`: gathers the settings, and starts the job that they describe.
#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/version.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/options/help.hpp"
#include "launcher/options/job_options.hpp"
#include "launcher/report/recorder.hpp"
#include "launcher/run.hpp"

namespace muster {
namespace {

int launch_job(CommandLine& line, const Environment& environment, bool as_torchrun) {
  Settings& settings = line.settings;
  if (line.error) throw UsageError(*line.error);
  if (settings.on("help") || settings.on("version")) {
    fmt::print("{}", settings.on("help") ? help_text() : fmt::format("muster {}\n", version()));
    return 0;
  }
  if (line.program.empty()) {
    throw UsageError("no script to run; try: muster train.py, or muster --help");
  }
  JobSpec spec = read_job(settings, environment);
  spec.torchrun_status = as_torchrun;
  fit_to_machine(spec, line);
  return run_job(spec);
}

int launch(const Arguments& arguments, bool as_torchrun) {
  const Environment environment = current_environment();
  CommandLine line = parse_command_line(arguments);
  line.settings.offer_variables(environment);
  try {
    return launch_job(line, environment, as_torchrun);
  } catch (const std::exception& error) {
    const bool usage = dynamic_cast<const UsageError*>(&error) != nullptr;
    if (line.settings.has("report")) {
      write_last_report(line.settings.text("report"),
                        {.kind = Outcome::Kind::kFailed,
                         .exit_code = usage ? kExitUsage : kExitFailure,
                         .reason = error.what()},
                        false);
    }
    throw;
  }
}

}  // namespace

int run_command(const Arguments& arguments) { return launch(arguments, false); }
int torchrun_command(const Arguments& arguments) { return launch(arguments, true); }

}  // namespace muster
