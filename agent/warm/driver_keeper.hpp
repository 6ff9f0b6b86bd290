// Keeps CUDA's driver started from one generation to the next.
//
// The driver sets a GPU up for its first CUDA process and takes that down after the last, which
// adds some 0.2 s to a restart. The keeper is a process that calls cuInit and no more, so it has no
// context and holds no GPU memory.
#pragma once

#include <optional>

#include "agent/process/children.hpp"
#include "agent/service.hpp"

namespace muster::warm {

/// `muster` with this as its only word is the keeper.
constexpr const char* kKeeperCommand = "--internal-keep-driver";
int keeper_command();

class DriverKeeper final : public Service {
 public:
  explicit DriverKeeper(Node& node) : node_(node) { start(); }

  void started() override { start(); }
  void amend(Failure& failure) override;

 private:
  void start();

  Node& node_;
  std::optional<Child> keeper_;  ///< One that has ended by itself is not started again.
};

}  // namespace muster::warm
