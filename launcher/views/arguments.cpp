#include "launcher/views/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "launcher/views/lines.hpp"
#include "launcher/views/terminal.hpp"

namespace muster {
namespace {

std::string view_help(const ViewSyntax& syntax) {
  constexpr size_t kWidth = 80;
  constexpr size_t kIndent = 22;
  std::string text = fmt::format("usage: muster {} [options] {}\n\n", syntax.name,
                                 syntax.operand.names == "JOB" ? "[JOB]" : syntax.operand.names);
  for (const std::string& line : wrap_text(syntax.description, kWidth)) text += line + "\n";
  text += "\n";
  std::vector<ViewOption> entries = syntax.options;
  if (!syntax.operand.names.empty()) entries.insert(entries.begin(), syntax.operand);
  entries.push_back({"-h,--help", "", "Show this text."});
  for (const ViewOption& entry : entries) {
    std::string lead = fmt::format("  {} {}", entry.names, entry.value);
    if (const size_t comma = lead.find(','); comma != std::string::npos)
      lead.insert(comma + 1, " ");
    for (const std::string& line : wrap_text(entry.help, kWidth - kIndent)) {
      text += fmt::format("{:{}}{}\n", std::exchange(lead, ""), kIndent, line);
    }
  }
  return text;
}

}  // namespace

std::optional<ViewArguments> parse_view_arguments(const ViewSyntax& syntax,
                                                  const std::vector<std::string>& words) {
  ViewArguments arguments;
  CLI::App parser;
  if (!syntax.operand.names.empty()) parser.add_option(syntax.operand.names, arguments.operand);
  for (const ViewOption& option : syntax.options) {
    const std::string name = option.names.substr(option.names.rfind(',') + 1);
    const auto note = [&arguments, name](const std::string& value) {
      arguments.given[name] = value;
    };
    if (option.value.empty()) {
      parser.add_flag_callback(option.names, [note] { note(""); });
    } else {
      parser.add_option_function<std::string>(option.names, note);
    }
  }
  try {
    parser.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    print_out(view_help(syntax));
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(
        fmt::format("{}; see `muster {} --help`", one_line(error.what()), syntax.name));
  }
  return arguments;
}

}  // namespace muster
