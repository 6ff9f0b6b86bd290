// The socket on which workers' processes tell the agent things.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/events.hpp"
#include "agent/worker.hpp"
#include "base/fd.hpp"
#include "base/loop.hpp"

namespace muster {

class NoteBox {
 public:
  using OnNote = std::function<void(int generation, int rank, const Note&)>;

  /// A datagram that is no note is dropped. Throws Error.
  NoteBox(Loop& loop, std::string path, OnNote on_note);

  const std::string& path() const { return path_; }

  /// Hands on the notes that have come.
  void poll();

 private:
  std::string path_;
  Fd socket_;
  FdWatch watch_;
  OnNote on_note_;
};

std::optional<Finding> parse_finding_note(const Note& note, int rank);

}  // namespace muster
