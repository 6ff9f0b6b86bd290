// What passes between the agent and its guardian.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <array>

#include "base/time.hpp"

namespace muster {

/// From agent to guardian. The other way goes an int: a signal's number, or kFencedMessage.
struct AgentMessage {
  bool signing_off = false;
  bool leased = false;
  TimePoint until;
  std::array<pid_t, 16> spared{};
};
constexpr int kFencedMessage = 0;

/// An AgentMessage with room for one descriptor. One that bears a descriptor says nothing else.
struct Envelope {
  AgentMessage message;
  iovec body{&message, sizeof message};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace muster
