// The page that a worker shares with its agent: the file that MUSTER_PAGE names.
//
// Every number is a 64-bit word with one writer. worker_api/python/muster/_page.py repeats the
// layout by word index.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace muster::layout {

using Word = std::atomic<int64_t>;

/// "muster" and the version of the layout. A worker leaves a page with another mark alone.
constexpr int64_t kMark = 0x0001'7265'7473'756d;
/// No step, or no position.
constexpr int64_t kNone = std::numeric_limits<int64_t>::min();

/// How all ranks come to stop on one step. A position is a step, made to rise through resets.
///
/// A worker stores the position that it is about to pass, and then loads the stage. The agent
/// stores kHolding, and then loads the position. With a fence between the two on each side, either
/// the worker sees kHolding and waits, or the agent sees the position. So no rank can be past the
/// highest position that any agent has seen, and all stop at their first position beyond it.
enum Stage : int64_t { kRunning = 0, kHolding = 1, kAgreed = 2 };

struct Page {
  Word mark{kMark};

  // Written by the worker.
  Word beats{0};
  Word step{kNone};
  Word passed{kNone};     ///< The last position for which should_stop may have said no.
  Word stop_pid{0};       ///< The process whose handlers catch SIGTERM for should_stop, or 0.
  Word own_handler{0};    ///< 1 if the program has a SIGTERM handler of its own as well.
  Word phase_version{0};  ///< Odd while the phase is being written.
  Word phase_depth{0};    ///< 0 outside any phase.
  Word phase_start{0};    ///< Nanoseconds of CLOCK_MONOTONIC.
  Word phase_limit{0};    ///< Nanoseconds from that start; 0 for none.

  // Written by the agent.
  Word stage{kRunning};
  Word last_passed{kNone};  ///< With kAgreed: the highest `passed` in the job.
  Word aborted{0};          ///< 1 after a failure: there is nothing to save, and SIGTERM kills.

  alignas(128) std::array<std::atomic<char>, 128> phase_name{};  ///< UTF-8, padded with zeros.
};

static_assert(Word::is_always_lock_free && offsetof(Page, phase_name) == 128 &&
              sizeof(Page) == 256);

}  // namespace muster::layout
