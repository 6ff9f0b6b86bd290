// Gathers the evidence on the ends of one generation's workers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/diagnosis/crash.hpp"
#include "agent/job_spec.hpp"
#include "agent/output/output.hpp"
#include "base/background.hpp"

namespace muster {

class Coroner {
 public:
  Coroner(Loop& loop, const JobSpec& spec, Output& output);

  void begin();
  void record_exception(const Worker& worker, std::optional<Raised> raised);
  void record_exit(const Worker& worker, bool killed_by_us);

  /// From what is known so far.
  Failure examine(const Worker& worker);

  /// Reads the error files of these workers, which may lie on a slow disk. Calls `done` within 2 s.
  void read_error_files(const std::vector<const Worker*>& workers, Task done);

  /// Where all that failed here only lost a peer, and a rank here had exited with 0 before them.
  std::optional<Failure> blame_early_leaver(const std::vector<Worker>& workers,
                                            const Failure& first) const;

 private:
  CrashEvidence& evidence_on(const Worker& worker);

  const JobSpec& spec_;
  Output& output_;
  std::vector<CrashEvidence> evidence_;
  Background reader_;
  Timer reading_;
  unsigned round_ = 0;
};

}  // namespace muster
