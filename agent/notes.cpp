#include "agent/notes.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

Fd bind_note_socket(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw Error("the path " + path + " is too long for a socket; set a shorter MUSTER_RUNTIME_DIR");
  }
  path.copy(address.sun_path, path.size());
  Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    throw_errno("cannot make the socket " + path);
  }
  return socket;
}

}  // namespace

NoteBox::NoteBox(Loop& loop, std::string path, OnNote on_note)
    : path_(std::move(path)),
      socket_(bind_note_socket(path_)),
      watch_(loop, socket_.get()),
      on_note_(std::move(on_note)) {
  watch_.while_readable([this] { poll(); });
}

void NoteBox::poll() {
  constexpr size_t kMaxNote = 128 << 10;
  constexpr int kPerTurn = 512;
  for (int i = 0; i < kPerTurn; ++i) {
    const ssize_t size = ::recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
    if (size < 0) return;
    std::string text(std::min(static_cast<size_t>(size), kMaxNote), '\0');
    ::recv(socket_.get(), text.data(), text.size(), 0);
    Note note;
    int generation = 0;
    int rank = 0;
    try {
      const Json json = parse_json(text).value_or(Json());
      note = {json.at("type").get<std::string>(), json.at("pid").get<pid_t>(), std::move(text)};
      generation = json.at("generation").get<int>();
      rank = json.at("rank").get<int>();
    } catch (const Json::exception&) {
      continue;
    }
    on_note_(generation, rank, note);
  }
}

std::optional<Finding> parse_finding_note(const Note& note, int rank) {
  const Json json = parse_json(note.json).value_or(Json());
  try {
    const auto text = [&](const char* key) {
      return printable(json.value(key, "").substr(0, 4096));
    };
    if (text("id").empty()) return std::nullopt;
    return Finding{text("id"), rank, text("summary"), text("remedy")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace muster
