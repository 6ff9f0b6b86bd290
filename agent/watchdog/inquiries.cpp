// The warden's part that needs stacks: warnings, forecasts, rulings and `muster stacks`.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "agent/watchdog/stacks/gathering.hpp"
#include "agent/watchdog/warden.hpp"
#include "agent/watchdog/wire.hpp"
#include "agent/watchdog/words.hpp"
#include "base/trace.hpp"
#include "rendezvous/store/server.hpp"

namespace muster::watchdog {
namespace {

/// A node may have to finish one gathering before it begins ours.
constexpr Duration kPatienceForNodes = 2 * kLongestGathering + 2s;
constexpr Duration kStallWorthVerdict = 1s;
constexpr size_t kMostWarnings = 100;

std::vector<RankStacks> no_stacks(size_t ranks) {
  std::vector<RankStacks> stacks(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) stacks[rank].rank = static_cast<int>(rank);
  return stacks;
}

}  // namespace

void Warden::gather(Depth depth, OnStacks done) {
  auto answered = [this, alive = std::weak_ptr(alive_),
                   done = std::move(done)](const Peers::Answers& answers) {
    if (alive.expired()) return;
    std::vector<RankStacks> stacks = no_stacks(ranks_.size());
    for (const auto& [node, answer] : answers) {
      for (RankStacks& rank : decode<std::vector<RankStacks>>(answer).value_or(no_stacks(0))) {
        if (rank.rank < 0 || rank.rank >= std::ssize(stacks)) continue;
        stacks[static_cast<size_t>(rank.rank)] = std::move(rank);
      }
    }
    add_awaited_keys(stacks);
    done(stacks);
  };
  node_.peers().ask(Job::kEveryNode, kGatherTopic, std::to_string(static_cast<int>(depth)),
                    kPatienceForNodes, std::move(answered));
}

void Warden::add_awaited_keys(std::vector<RankStacks>& stacks) const {
  const StoreServer* store = node_.job().store();
  if (store == nullptr) return;
  std::multimap<int, size_t> owners;
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    for (const int pid : ranks_[rank].pids) owners.emplace(pid, rank);
  }
  for (const StoreVisitor& visitor : store->visitors()) {
    // Pids repeat from node to node.
    if (visitor.awaited.empty() || owners.count(visitor.pid) != 1) continue;
    stacks[owners.find(visitor.pid)->second].awaited_key = visitor.awaited.front();
  }
}

void Warden::inquire(Inquiry inquiry) {
  trace("the watchdog wants stacks, for reason {}", static_cast<int>(inquiry));
  if (inquiry == Inquiry::kForesight) {
    // The counts alone, in case the timeout fires before the stacks are in.
    outlook_.forecast = describe_hang({judge_.survey().ranks, no_stacks(ranks_.size())}, {});
    announce();
  }
  const Depth depth = inquiry == Inquiry::kHang ? Depth::kFinal : Depth::kGlance;
  gather(depth, [this, inquiry, ranks_then = judge_.survey().ranks](const auto& stacks) {
    tick();  // Each node has sent a fresh sample with its stacks.
    const std::optional<int> attended = judge_.attended_rank();
    const std::optional<Breach> breach = judge_.review(stacks);
    if (over_) return;
    if (const auto rank = judge_.attended_rank(); rank && !attended) {
      return node_.events().publish(Notice{
          fmt::format("rank {} is at a prompt, so the watchdog's limits stand still", *rank)});
    }
    const bool warns =
        inquiry == Inquiry::kWarning && judge_.since_progress() >= node_.spec().watch.warn_after;
    const bool foresees = outlook_.forecast && inquiry != Inquiry::kPrompt;
    if (!breach && !warns && !foresees) return;

    // Ranks may have given up meanwhile, and would then seem to have left.
    const bool failing = std::ranges::count(ranks_, Life::kFailed, &RankSample::life) > 0;
    const Scene scene{failing ? ranks_then : judge_.survey().ranks, stacks};
    Hang hang = describe_hang(scene, breach);
    const std::string saved = archive_.save_stacks(stacks_page(scene, hang.summary, hang.rank));
    if (!saved.empty()) hang.detail = "Every stack in full: " + saved;
    if (breach) return rule(std::move(hang));
    if (warns) warn(hang, saved);
    if (foresees && (hang.rank || !outlook_.forecast->rank)) {
      outlook_.forecast = std::move(hang);
      announce();
    }
  });
}

void Warden::warn(const Hang& hang, const std::string& saved) {
  // A slow evaluation comes round again, and is no news the second time.
  const std::string place = hang.stacks.empty() ? "" : hang.stacks.front().title;
  if (warnings_.size() >= kMostWarnings || !warnings_.insert(place).second) return;
  const WatchSpec& watch = node_.spec().watch;
  node_.peers().tell(Job::kEveryNode, kWarningTopic,
                     fmt::format("no progress for {}: {} {}{}", format_duration(watch.warn_after),
                                 hang.summary, describe_policy(watch, judge_.starting()),
                                 saved.empty() ? "" : " Stacks: " + saved));
}

void Warden::rule(Hang hang) {
  const auto living = std::ranges::find_if(ranks_, &RankSample::alive);
  if (living == ranks_.end()) return;
  // Should this word be lost, the judge still finds the breach, and asks again.
  node_.peers().tell(
      Job::kEveryNode, kRulingTopic,
      encode(Ruling{outlook_.generation, nodes_[static_cast<size_t>(living->rank)],
                    to_seconds(Clock::now() - judge_.last_progress()), std::move(hang)}));
}

void Warden::show_stacks(const Peers::Reply& reply) {
  gather(Depth::kThorough, [this, reply](const std::vector<RankStacks>& stacks) {
    const bool judged = !over_ && !judge_.survey().ranks.empty();
    const Scene scene{judged ? judge_.survey().ranks : ranks_, stacks};
    const Duration still = std::max(judge_.since_progress(), judge_.since_collective());
    const Hang hang = describe_hang(scene, {});
    const bool stalled = judged && node_.spec().watch.enabled && still >= kStallWorthVerdict &&
                         (!hang.waiters.empty() || judge_.since_progress() >= kStallWorthVerdict);
    std::string page = stacks_page(
        scene,
        stalled
            ? fmt::format("For {}: {}",
                          format_duration(hang.waiters.empty() ? judge_.since_progress() : still),
                          hang.summary)
            : "No rank is seen to hold the job up.",
        stalled ? hang.rank : std::nullopt);
    constexpr size_t kLongestPage = Job::kMaxPayload / 2;
    if (page.size() > kLongestPage)
      page.replace(page.rfind('\n', kLongestPage), page.size(), "\n...\n");
    reply(page);
  });
}

}  // namespace muster::watchdog
