#include "launcher/options/flags.hpp"

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace muster {
namespace {

/// What other launchers call the same thing.
constexpr auto kForeignFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"np", "nproc-per-node"},
    {"nprocs", "nproc-per-node"},
    {"num-gpus", "nproc-per-node"},
    {"num-processes", "nproc-per-node"},
    {"gpus-per-node", "nproc-per-node"},
    {"gpu-ids", "gpus"},
    {"nodes", "nnodes"},
    {"num-nodes", "nnodes"},
    {"num-machines", "nnodes"},
    {"machine-rank", "node-rank"},
    {"main-process-ip", "master-addr"},
    {"main-process-port", "master-port"},
    {"machinefile", "hostfile"},
});

}  // namespace

std::span<const Flag* const> all_flags() {
  static const std::vector<const Flag*> flags = [] {
    std::vector<const Flag*> all;
    for (const FlagGroup& group : kFlagGroups) {
      for (const Flag& flag : group.flags) all.push_back(&flag);
    }
    return all;
  }();
  return flags;
}

const Flag* find_flag(std::string_view name) {
  const std::string wanted = dashed(name);
  const auto flags = all_flags();
  const auto found = std::ranges::find(flags, wanted, &Flag::name);
  return found == flags.end() ? nullptr : *found;
}

const Flag* nearest_flag(std::string_view name) {
  const std::string wanted = dashed(name);
  for (const auto& [foreign, ours] : kForeignFlags) {
    if (foreign == wanted) return find_flag(ours);
  }
  std::vector<std::string> names;
  for (const Flag* flag : all_flags()) names.emplace_back(flag->name);
  const auto closest = closest_word(wanted, names);
  return closest ? find_flag(*closest) : nullptr;
}

std::string variable_of(const Flag& flag) {
  std::string variable = "PET_";
  for (const char letter : flag.name) {
    variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return variable;
}

std::string dashed(std::string_view name) {
  std::string result(name);
  std::ranges::replace(result, '_', '-');
  return result;
}

}  // namespace muster
