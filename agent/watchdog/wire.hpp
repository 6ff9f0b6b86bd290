// The watchdog's messages and files as JSON.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/watchdog/messages.hpp"
#include "agent/watchdog/stacks/stack.hpp"

namespace muster::watchdog {

/// One line. For NodeSample, Outlook, Ruling, TorchCounts, and vectors of RankStacks or
/// ThreadStack.
template <typename Message>
std::string encode(const Message& message);

/// Nothing if the text is no such message. Never throws.
template <typename Message>
std::optional<Message> decode(std::string_view text);

/// The output of `py-spy dump --json`; none if it is something else.
std::vector<ThreadStack> decode_py_spy(std::string_view text, pid_t pid);

}  // namespace muster::watchdog
