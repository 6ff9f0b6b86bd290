// The command lines of the subcommands that look at a job.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace muster {

struct ViewOption {
  std::string names;  ///< Such as "-f,--follow". The last is the one to ask for.
  std::string value;  ///< What the value is called; empty for a switch.
  std::string help;   ///< Empty hides it.
};

struct ViewSyntax {
  std::string name;
  std::string description;
  std::vector<ViewOption> options;
  ViewOption operand{"JOB", "",
                     "The job's id, its --rdzv-id or its SLURM job id. Needed only if you run "
                     "several jobs here, or none."};
};

struct ViewArguments {
  std::string operand;  ///< Empty if there is none.
  std::map<std::string, std::string> given;

  bool has(const std::string& name) const { return given.contains(name); }

  /// The option's value as `parse` reads it. A UsageError gains the option's name.
  template <typename Parse>
  auto read(const std::string& name, Parse parse) const -> std::optional<decltype(parse(name))> {
    if (!has(name)) return std::nullopt;
    try {
      return parse(given.at(name));
    } catch (const UsageError& error) {
      throw UsageError(name + ": " + error.what());
    }
  }
};

/// Nothing if the words ask for help, which has then been printed. Throws UsageError.
std::optional<ViewArguments> parse_view_arguments(const ViewSyntax& syntax,
                                                  const std::vector<std::string>& words);

}  // namespace muster
