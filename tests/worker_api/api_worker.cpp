// A worker that plays the part named by its argument. api_worker.py plays those that Python can.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <muster/worker.hpp>
#include <string>

namespace {

using namespace std::chrono_literals;
using std::to_string;

void say(const std::string& line) { std::cout << line + "\n" << std::flush; }

void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("not so: " + what);
}

template <typename Call>
void say_error(const Call& call) {
  try {
    call();
    say("no error");
  } catch (const muster::WorkerError& error) {
    say("status " + to_string(error.status()) + ": " + error.what());
  }
}

void exchange() {
  muster::Session job;
  const int size = job.world_size();
  const int next = (job.rank() + 1) % size;
  const auto value_of = [](int rank) { return std::string(8 << 20, static_cast<char>(rank)); };
  job.set("value/" + to_string(job.rank()), value_of(job.rank()));
  expect(job.get("value/" + to_string(next)) == value_of(next), "the largest value arrives");

  for (int round = 1; round <= 20; ++round) {
    job.add("arrivals", 1);
    job.barrier();
    expect(job.add("arrivals", 0) == int64_t{round} * size, "a barrier holds all ranks");
    job.barrier();
  }

  std::vector<int> group;  // Odd or even, from the top.
  for (int rank = job.rank() % 2; rank < size; rank += 2) group.insert(group.begin(), rank);
  int leader = job.rank();
  job.broadcast("half", &leader, sizeof leader, group);
  say("rank " + to_string(job.rank()) + "/" + to_string(size) + " local " +
      to_string(job.local_rank()) + "/" + to_string(job.local_world_size()) + " device " +
      to_string(job.device()) + " leader " + to_string(leader));
}

/// Ranks 1, 2 and 4 come only after rank 0 has given up on them once.
void latecomers() {
  muster::Session job;
  if (job.rank() == 0) {
    job.get("3 has come");
    say_error([&] { job.barrier("start", 10ms); });
    say_error([&] { job.get("nothing", 0s); });
    say_error([&] { job.wait({"this", "3 has come", "that"}, 10ms); });
    job.set("come now", "");
  } else if (job.rank() == 3) {
    say_error([&] { job.barrier("start", 0s); });
    job.set("3 has come", "");
  } else {
    job.get("come now");
  }
  job.barrier("start");
  say("met");
}

void restart() {
  muster::Session job;
  job.add("arrivals", 1);
  job.barrier();
  say("start " + to_string(job.restart_count()) + " counts " + job.get("arrivals"));
  job.barrier();
  expect(job.restart_count() > 0 || job.rank() > 0, "the first start fails");
}

void limits() {
  muster::Session job;
  job.set(std::string(8191, 'k'), "fits");
  say_error([&] { job.set(std::string(8192, 'k'), ""); });
  say_error([&] { job.set("key", std::string((8 << 20) + 1, 'v')); });
  say(job.get(std::string(8191, 'k')));
}

/// Nothing keeps the ranks together, and each has its own pace. Steps start again in each epoch.
void race() {
  const muster::Session job;
  for (int64_t done = 0;; ++done) {
    muster::heartbeat(done);
    if (muster::should_stop(done % 7)) return say("stopped at " + to_string(done));
    if (done == 20) say("running " + to_string(getpid()));
    usleep(job.rank() == 0 ? 2000 : 1000);
  }
}

void own_handler() {
  std::signal(SIGTERM, [](int) { expect(write(1, "own handler\n", 12) == 12, "it writes"); });
  race();
}

void forked_child() {
  muster::should_stop(0);
  const pid_t child = fork();
  if (child == 0) {
    for (;;) pause();
  }
  kill(child, SIGTERM);
  int status = 0;
  waitpid(child, &status, 0);
  say("child ended by " + to_string(WTERMSIG(status)) + ", stop " +
      to_string(static_cast<int>(muster::should_stop(1))));
}

void stuck() {
  muster::should_stop(0);
  say("running " + to_string(getpid()));
  while (true) pause();
}

/// Saves a copy of the page after each change.
void phases() {
  std::ofstream copies("pages");
  const auto copy = [&] { copies << std::ifstream(std::getenv("MUSTER_PAGE")).rdbuf(); };
  copy();
  muster::heartbeat(7);
  muster::heartbeat();
  {
    const muster::Phase outer("checkpoint", 90s);
    copy();
    {
      const muster::Phase inner(std::string(126, 'x') + "é");
      copy();
      const muster::Phase innermost("upload", 500ms);
      copy();
    }
    copy();
  }
  copy();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> parts{
      {"exchange", exchange}, {"latecomers", latecomers},     {"restart", restart},
      {"limits", limits},     {"own_handler", own_handler},   {"race", race},
      {"stuck", stuck},       {"forked_child", forked_child}, {"phases", phases}};
  parts.at(argc > 1 ? argv[1] : "")();
  return 0;
} catch (const std::exception& error) {
  std::cerr << std::string(error.what()) + "\n";
  return 1;
}
