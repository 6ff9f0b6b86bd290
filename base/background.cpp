#include "base/background.hpp"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.hpp"

namespace muster {

struct Background::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<Task()>> jobs;
  Loop* loop = nullptr;  // Null once the owner is gone.
  bool started = false;
  size_t pending = 0;

  static void serve(const std::shared_ptr<State>& state) {
    std::unique_lock lock(state->mutex);
    for (;;) {
      state->changed.wait(lock, [&] { return state->loop == nullptr || !state->jobs.empty(); });
      if (state->loop == nullptr) return;
      const auto job = std::move(state->jobs.front());
      state->jobs.pop_front();
      lock.unlock();
      Task done = job();
      lock.lock();
      if (state->loop == nullptr) return;
      state->loop->post([state, done = std::move(done)] {
        --state->pending;
        if (state->loop != nullptr) done();
      });
    }
  }
};

Background::Background(Loop& loop) : state_(std::make_shared<State>()) { state_->loop = &loop; }

Background::~Background() {
  const std::lock_guard lock(state_->mutex);
  state_->loop = nullptr;
  state_->jobs.clear();
  state_->changed.notify_one();
}

size_t Background::pending() const { return state_->pending; }

void Background::submit(std::function<Task()> job) {
  if (!state_->started) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      std::thread(State::serve, state_).detach();
      state_->started = true;
    } catch (const std::system_error&) {
      state_->started = false;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (!state_->started) {
      throw Error("cannot start a thread; raise the limit on processes (ulimit -u, or pids.max)");
    }
  }
  ++state_->pending;
  const std::lock_guard lock(state_->mutex);
  state_->jobs.push_back(std::move(job));
  state_->changed.notify_one();
}

}  // namespace muster
