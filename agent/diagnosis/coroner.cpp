#include "agent/diagnosis/coroner.hpp"

#include <fmt/core.h>

#include <map>

#include "base/error.hpp"
#include "base/files.hpp"

namespace muster {

Coroner::Coroner(Loop& loop, const JobSpec& spec, Output& output)
    : spec_(spec), output_(output), reader_(loop), reading_(loop) {}

void Coroner::begin() {
  ++round_;
  evidence_.assign(spec_.layout.slots.size(), {.memory_before = read_memory_facts()});
}

CrashEvidence& Coroner::evidence_on(const Worker& worker) {
  CrashEvidence& evidence = evidence_.at(worker.local_rank);
  if (evidence.time == 0) evidence.time = wall_time();
  return evidence;
}

void Coroner::record_exception(const Worker& worker, std::optional<Raised> raised) {
  if (!raised) evidence_.at(worker.local_rank).time = 0;
  (raised ? evidence_on(worker) : evidence_.at(worker.local_rank)).raised = std::move(raised);
}

void Coroner::record_exit(const Worker& worker, bool killed_by_us) {
  CrashEvidence& evidence = evidence_on(worker);
  evidence.exit = worker.exit;
  evidence.ended_by_us = killed_by_us;
  if (worker.exit && !worker.exit->success()) evidence.memory_after = read_memory_facts();
}

Failure Coroner::examine(const Worker& worker) {
  CrashEvidence& evidence = evidence_on(worker);
  evidence.last_output = output_.tail(worker.local_rank, Stream::kOut);
  evidence.last_errors = output_.tail(worker.local_rank, Stream::kErr);
  return diagnose_crash(worker, evidence, spec_.rendezvous.host, spec_.layout);
}

void Coroner::read_error_files(const std::vector<const Worker*>& workers, Task done) {
  using Texts = std::map<int, std::string>;
  Texts paths;
  for (const Worker* worker : workers) {
    const auto path = lookup(worker->command.environment, "TORCHELASTIC_ERROR_FILE").value_or("");
    if (!path.empty() && !evidence_on(*worker).raised) paths[worker->local_rank] = path;
  }
  if (paths.empty()) return done();

  const auto finish = [this, done = std::move(done), round = round_](const Texts& files) {
    if (round != round_) return;
    ++round_;
    reading_.cancel();
    for (const auto& [worker, text] : files) evidence_.at(worker).raised = parse_error_file(text);
    done();
  };
  const auto read = [paths]() mutable {
    for (auto& [worker, text] : paths) text = read_file(text).value_or("");
    return paths;
  };
  reading_.after(2s, [finish] { finish({}); });
  try {
    reader_.run(read, finish);
  } catch (const Error&) {  // No thread to be had.
    finish({});
  }
}

std::optional<Failure> Coroner::blame_early_leaver(const std::vector<Worker>& workers,
                                                   const Failure& first) const {
  // Its connections close as it winds down, so its exit may be seen a little after the errors.
  const Worker* leaver = nullptr;
  double left_at = first.time + 2;
  for (const Worker& worker : workers) {
    const double time = evidence_.at(worker.local_rank).time;
    if (worker.exit && worker.exit->success() && time < left_at) {
      leaver = &worker;
      left_at = time;
    }
  }
  if (leaver == nullptr) return std::nullopt;
  Failure failure = first;
  failure.rank = leaver->rank;
  failure.time = std::min(left_at, first.time - 1e-3);
  failure.summary =
      fmt::format("{} left early, with exit code 0, while others still needed it: {}",
                  describe_worker(*leaver, spec_.rendezvous.host, spec_.layout), first.summary);
  failure.remedy =
      "every rank must make the same collective calls; look for a break or a return that only one "
      "rank takes, or for an uneven last batch";
  return failure;
}

}  // namespace muster
