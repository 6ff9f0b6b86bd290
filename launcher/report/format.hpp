// The report and the event log as JSON. docs/report.md describes both.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/report/history.hpp"

namespace muster {

constexpr int kReportFormat = 1;

std::string report_json(const JobHistory& history);

/// One line of the event log, without its newline.
std::string event_json(const Event& event, double time);

struct ParsedReport {
  JobHistory history;
  std::vector<std::string> unreadable;  ///< Keys whose values made no sense and were left out.
};

/// Needs only "format" and "outcome". Throws UsageError, with a reason that can follow a file's
/// name and a colon.
ParsedReport parse_report(std::string_view text);

/// The same for a file of at most 64 MiB, whose name the error gives.
ParsedReport load_report(const std::string& path);

}  // namespace muster
