// The judge's last look before a kill: what the stacks can say for a job that the counts condemn.
#include <algorithm>
#include <utility>

#include "agent/watchdog/judge.hpp"

namespace muster::watchdog {
namespace {

constexpr Duration kLongestShutdown = 30s;
constexpr Duration kRetryForStacks = 2s;

bool shuts_down(const RankSample& rank, const RankStacks& stacks) {
  return rank.left || stacks.exiting || is_leaving(stacks.main);
}

}  // namespace

std::optional<Breach> Judge::review(const std::vector<RankStacks>& stacks) {
  const bool decisive = std::exchange(open_, std::nullopt) == Inquiry::kHang;
  reviewed_ = last_look_;
  // What is missing might have shown a prompt, or been a reason to pardon.
  if (std::ranges::any_of(stacks, &RankStacks::unknown) && (decisive || attended_)) {
    retry_at_ = last_look_ + kRetryForStacks;
    return std::nullopt;
  }
  const auto person = std::ranges::find_if(stacks, is_attended);
  attended_ = person == stacks.end() ? std::nullopt : std::optional(person->rank);
  if (attended_) {
    // Nobody knows how much of the silence so far was the person's.
    progress_ = motion_ = started_ = clock_;
    for (Memory& memory : memory_) memory.beat = memory.phase = clock_;
  }
  auto found = decisive ? breach() : std::nullopt;
  if (found && stacks.size() == memory_.size() && pardons(*found, stacks)) found.reset();
  for (size_t rank = 0; rank < std::min(stacks.size(), memory_.size()); ++rank) {
    memory_[rank].position = essence_of(stacks[rank].main);
  }
  return found;
}

bool Judge::pardons(const Breach& breach, const std::vector<RankStacks>& stacks) {
  switch (breach.kind) {
    case Breach::Kind::kHeartbeat: {
      const auto rank = static_cast<size_t>(breach.rank.value_or(0));
      const bool waits =
          since_collective() >= breach.limit / 2 &&
          (!collective_in(stacks[rank].main).empty() || !stacks[rank].awaited_key.empty());
      // One that has finished holds nobody up for as long as the others go on.
      const bool excused = waits || shuts_down(survey_.ranks[rank], stacks[rank]);
      if (excused) memory_[rank].beat = clock_;
      return excused;
    }
    case Breach::Kind::kNoProgress: {
      if (!still_importing(stacks) && !still_shutting_down(stacks)) return false;
      progress_ = clock_;
      for (Memory& memory : memory_) memory.beat = clock_;
      return true;
    }
    case Breach::Kind::kNothingMoves: {
      // A busy rank may have started a collective and gone on to other work.
      const bool moves = std::ranges::any_of(survey_.ranks, [&](const RankSample& rank) {
        return !memory_[static_cast<size_t>(rank.rank)].position.empty() && gets_on(rank, stacks);
      });
      if (moves) motion_ = clock_;
      return moves;
    }
    default:
      return false;
  }
}

bool Judge::gets_on(const RankSample& rank, const std::vector<RankStacks>& stacks) const {
  const auto index = static_cast<size_t>(rank.rank);
  return rank.alive() && rank.activity != Activity::kIdle &&
         memory_[index].position != essence_of(stacks[index].main);
}

/// torch imports much of itself only after the first collective, and that is still start-up.
bool Judge::still_importing(const std::vector<RankStacks>& stacks) const {
  return std::ranges::any_of(survey_.ranks, [&](const RankSample& rank) {
    return rank.beats == 0 && gets_on(rank, stacks) &&
           imports_library(stacks[static_cast<size_t>(rank.rank)].main);
  });
}

/// Unloading torch and CUDA takes seconds.
bool Judge::still_shutting_down(const std::vector<RankStacks>& stacks) const {
  bool busy = false;
  for (const RankSample& rank : survey_.ranks) {
    if (!rank.alive()) continue;
    const RankStacks& seen = stacks[static_cast<size_t>(rank.rank)];
    if (!shuts_down(rank, seen)) return false;
    busy |= seen.exiting || rank.activity != Activity::kIdle;
  }
  return busy && clock_ - true_progress_ < kLongestShutdown;
}

}  // namespace muster::watchdog
