#include "agent/process/crew.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/process/sweep.hpp"
#include "base/procfs.hpp"

namespace muster {

void Crew::reset(std::vector<Worker> workers) {
  running_.clear();
  signalled_sessions_.clear();
  workers_ = std::move(workers);
}

Children::OnExit Crew::exit_handler(Worker& worker) {
  return [this, &worker](Exit exit) {
    worker.exit = exit;
    running_.erase(worker.local_rank);
    on_exit_(worker);
  };
}

void Crew::start(Worker& worker) {
  const auto placed = running_.try_emplace(worker.local_rank, children_, worker.command,
                                           Child::Role::kWorker, exit_handler(worker));
  worker.pid = placed.first->second.pid();
}

void Crew::adopt(Worker& worker, pid_t pid) {
  running_.try_emplace(worker.local_rank, children_, pid, Child::Role::kWorker,
                       exit_handler(worker));
  worker.pid = pid;
}

void Crew::terminate(int number, const std::vector<int>& spared) {
  std::set<pid_t> leaderless;
  for (const Worker& worker : workers_) {
    const auto child = running_.find(worker.local_rank);
    if (child == running_.end()) {
      leaderless.insert(worker.pid);
    } else if (std::find(spared.begin(), spared.end(), worker.local_rank) != spared.end()) {
      continue;
    } else {
      child->second.signal(number);
      child->second.signal(SIGCONT);  // A stopped process would act on nothing but SIGKILL.
    }
    signalled_sessions_.insert(worker.pid);
  }
  if (leaderless.empty()) return;
  signal_sessions(number, [&](pid_t session) { return leaderless.contains(session); });
}

void Crew::terminate_strays() {
  signal_sessions(SIGTERM,
                  [this](pid_t session) { return !signalled_sessions_.contains(session); });
}

void Crew::signal_sessions(int number, const std::function<bool(pid_t)>& chosen) const {
  for (const pid_t pid : processes()) {
    if (!chosen(::getsid(pid))) continue;
    ::kill(pid, number);
    ::kill(pid, SIGCONT);
  }
}

void Crew::kill_all() const { signal_descendants(::getpid(), SIGKILL, children_.helpers()); }

void Crew::forward(int number) const {
  for (const auto& [local_rank, child] : running_) ::kill(child.pid(), number);
}

bool Crew::empty() const { return running_.empty() && processes().empty(); }

std::vector<pid_t> Crew::processes() const {
  return descendants_of(::getpid(), children_.helpers());
}

}  // namespace muster
