// Reading a worker's kept output while it grows and is rotated.
#include "agent/control/output_reader.hpp"

#include <filesystem>
#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"
#include "support/catch.hpp"

namespace muster {
namespace {

class KeptOutput {
 public:
  KeptOutput() { make_folders(folder_); }
  ~KeptOutput() { remove_tree(folder_); }

  void write(const std::string& text) const { std::ofstream(path_, std::ios::app) << text; }

  /// The link keeps the inode in use: these files, unlike real ones, fill within one clock tick.
  void rotate() const {
    std::filesystem::create_hard_link(path_, path_ + "." + random_word(8));
    std::filesystem::rename(path_, path_ + ".1");
  }

  OutputPiece read(std::optional<int> last_lines = {}, size_t max_bytes = 1000) {
    OutputPiece piece = read_output(path_, cursor_, last_lines, max_bytes);
    cursor_ = piece.next;
    return piece;
  }

  std::string read_all(std::optional<int> last_lines = {}) {
    OutputPiece piece = read(last_lines);
    return piece.more ? piece.text + read_all() : piece.text;
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / ("kept-" + random_word(8));
  std::string path_ = folder_ + "/0.log";
  OutputCursor cursor_;
};

TEST_CASE("a reader of output keeps its place across a rotation") {
  KeptOutput output;
  CHECK(output.read_all().empty());
  output.write("one\n");
  CHECK(output.read_all() == "one\n");
  output.write("two\n");
  output.rotate();
  output.write("three\n");

  SECTION("once") {
    CHECK(output.read_all() == "two\nthree\n");
    CHECK(output.read_all().empty());
  }
  SECTION("and is told of what it missed after two") {
    output.rotate();
    output.write("four\n");
    const OutputPiece piece = output.read();
    CHECK(piece.skipped);
    CHECK(piece.text + output.read_all() == "three\nfour\n");
  }
}

TEST_CASE("the last lines of output may lie in both files") {
  KeptOutput output;
  output.write("a\nb\n");
  output.rotate();
  output.write("c\nd");
  const auto [count, wanted] = GENERATE(
      table<int, std::string>({{0, ""}, {1, "d"}, {2, "c\nd"}, {3, "b\nc\nd"}, {9, "a\nb\nc\nd"}}));
  CHECK(output.read_all(count) == wanted);
}

TEST_CASE("no character is split between two pieces of output") {
  KeptOutput output;
  output.write("ab\xE2\x82\xAC!");
  CHECK(output.read({}, 4).text == "ab");
  CHECK(output.read({}, 4).text == "\xE2\x82\xAC!");
}

TEST_CASE("a request for output names at most 256 ranks") {
  OutputRequest request{.cursors = std::vector<OutputCursor>(256)};
  CHECK(parse_output_request(output_request_json(request)).cursors.size() == 256);
  request.cursors.emplace_back();
  CHECK_THROWS_WITH(parse_output_request(output_request_json(request)), Has("too many ranks"));
}

}  // namespace
}  // namespace muster
