#include "agent/gpus/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace muster {
namespace {

struct KnownXid {
  int xid;
  bool hardware;
  std::string_view meaning;
};

constexpr auto kKnownXids = std::to_array<KnownXid>({
    {13, false, "a kernel did something illegal"},
    {31, false, "a kernel used a bad address"},
    {43, false, "a program's fault stopped its work"},
    {45, false, "clean-up after an earlier error"},
    {48, true, "a double-bit ECC error"},
    {62, true, "its micro-controller halted"},
    {64, true, "bad memory could not be replaced"},
    {74, true, "an NVLink error"},
    {79, true, "it fell off the bus"},
    {94, true, "a contained ECC error"},
    {95, true, "an uncontained ECC error"},
    {119, true, "its firmware stopped answering"},
    {120, true, "its firmware failed"},
    {140, true, "an ECC error that was not recovered"},
});

/// Empty if the hardware was sound.
std::string hardware_fault(const GpuAccount& account) {
  const auto xid = std::ranges::find_if(account.xids, xid_blames_hardware);
  if (xid != account.xids.end()) return "reported " + describe_xid(*xid);
  if (account.after.lost) return "has fallen off the bus, or needs a reset";
  const auto& before = account.before.uncorrected_errors;
  const auto& after = account.after.uncorrected_errors;
  if (!before || !after || *after <= *before) return "";
  return "had " + count_of(static_cast<long long>(*after - *before), "uncorrected ECC error");
}

bool ran_out_of_gpu_memory(const Failure& failure) {
  constexpr auto kSigns = std::to_array<std::string_view>(
      {"CUDA out of memory", "CUDA error: out of memory", "CUDA_ERROR_OUT_OF_MEMORY",
       "cudaErrorMemoryAllocation", "_STATUS_ALLOC_FAILED", "RESOURCE_EXHAUSTED",
       "Cuda failure 2 'out of memory'", "Cuda failure 'out of memory'"});
  return std::ranges::any_of(kSigns, [&](std::string_view sign) {
    return contains(failure.summary, sign) || contains(failure.detail, sign);
  });
}

/// Empty if the rank had the GPU to itself, as far as can be seen.
std::string other_holders(const GpuAccount& account, int rank) {
  std::vector<std::string> holders;
  for (const auto& [other, bytes] : account.held_by_rank) {
    if (other != rank) holders.push_back(fmt::format("rank {} ({})", other, format_bytes(bytes)));
  }
  if (!account.rest.processes.empty()) {
    holders.push_back(describe_processes(account.rest.processes));
  } else if (is_busy(account.rest) && account.held_by_rank.empty()) {
    holders.push_back(fmt::format("processes that cannot be seen from here ({})",
                                  format_bytes(account.rest.memory_used.value_or(0))));
  }
  return join(holders, ", ");
}

void append_sentence(std::string& text, const std::string& sentence) {
  if (contains(text, sentence)) return;
  if (!text.empty()) text += text.ends_with('.') ? " " : ". ";
  text += sentence;
}

}  // namespace

bool xid_blames_hardware(int xid) {
  const auto* known = std::ranges::find(kKnownXids, xid, &KnownXid::xid);
  return known != kKnownXids.end() && known->hardware;
}

std::string describe_xid(int xid) {
  const auto* known = std::ranges::find(kKnownXids, xid, &KnownXid::xid);
  return known != kKnownXids.end() ? fmt::format("Xid {} ({})", xid, known->meaning)
                                   : fmt::format("Xid {}", xid);
}

bool is_sound(const GpuAccount& account) {
  return account.xids.empty() && hardware_fault(account).empty();
}

void add_gpu_evidence(Failure& failure, const std::vector<GpuAccount>& accounts) {
  for (const GpuAccount& account : accounts) {
    const std::string fault = hardware_fault(account);
    if (fault.empty()) continue;
    append_sentence(failure.summary, fmt::format("GPU {} {}: the node is at fault, not the code.",
                                                 account.gpu.label(), fault));
    failure.remedy = fmt::format(
        "Run muster doctor on this node, and leave out GPU {} until it is reset or replaced.",
        account.gpu.label());
    failure.node_fault = true;
    if (failure.rank && std::ranges::count(account.ranks, *failure.rank) > 0)
      failure.follows = false;
    return;
  }
  if (!failure.rank) return;
  for (const GpuAccount& account : accounts) {
    const std::string name = "GPU " + account.gpu.label();
    const bool own = std::ranges::count(account.ranks, *failure.rank) > 0;
    if (own && !account.xids.empty()) {
      append_sentence(failure.summary,
                      fmt::format("{} reported {}.", name, describe_xid(account.xids.front())));
    }
    const bool used = own || account.ranks.empty() || account.held_by_rank.contains(*failure.rank);
    const std::string holders = other_holders(account, *failure.rank);
    if (used && !holders.empty() && ran_out_of_gpu_memory(failure)) {
      append_sentence(failure.summary, fmt::format("Also on {}: {}.", name, holders));
    }
  }
}

}  // namespace muster
