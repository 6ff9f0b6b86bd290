// What status and top show, at any size of job and of terminal.
#include "launcher/views/top_view.hpp"

#include "base/text.hpp"
#include "launcher/views/status_view.hpp"
#include "support/catch.hpp"

namespace muster {
namespace {

/// All ranks wait for the one that is two thirds along.
JobStatus hung_job(int size) {
  JobStatus status{.id = "abc", .state = "running", .generation = 1, .world_size = size};
  for (int rank = 0; rank < size; ++rank) {
    const bool late = rank == size * 2 / 3;
    status.ranks.push_back({.rank = rank,
                            .host = "n" + std::to_string(rank / 8),
                            .gpu = std::to_string(rank % 8),
                            .state = late ? "stalled" : "waiting",
                            .step = late ? 41 : 42,
                            .rate = 2.5,
                            .seconds_since_progress = 75,
                            .gpu_percent = 99,
                            .gpu_memory_used = 3ULL << 29U,
                            .gpu_memory_total = 80ULL << 30U});
  }
  status.incidents = {20, {.kind = "crash", .rank = 5, .host = "n0", .summary = "ValueError"}};
  status.findings = {{"straggler", 7, "it is slow"}};
  return status;
}

std::string screen_of(TopView& view) { return paint_all(view.draw({80, 24}), false); }

TEST_CASE("a rank's row holds all that is known of it") {
  CHECK(paint_all(rank_table(hung_job(1).ranks, false), false) ==
        "RANK  HOST  GPU  STATE    STEP   RATE  USE   MEMORY        PROGRESS\n"
        "   0  n0    0    stalled    41  2.5/s  99%  1.5/80G  1 min 15 s ago\n");
}

TEST_CASE("one small screen shows the trouble among 1,000 ranks, and among 100,000") {
  const int size = GENERATE(1000, 100'000);
  TopView view;
  view.show(hung_job(size));
  const std::string screen = screen_of(view);
  INFO(screen);
  CHECK(contains(screen, "1 stalled (S), " + std::to_string(size - 1) + " waiting (w)"));
  CHECK((contains(screen, "wS") || contains(screen, "Sw")));
  const size_t first_row = screen.find('\n', screen.find("RANK")) + 1;
  CHECK(trim(screen.substr(first_row)).starts_with(std::to_string(size * 2 / 3) + " "));
  CHECK(contains(screen, "crash of rank 5 on n0"));
  CHECK(contains(screen, "straggler (rank 7)"));
}

TEST_CASE("top fits every terminal") {
  TopView view;
  view.show(hung_job(GENERATE(0, 3, 40)));
  for (const size_t columns : {1, 9, 30, 200}) {
    for (const size_t rows : {1, 2, 5, 7, 9, 60}) {
      const std::vector<Line> lines = view.draw({columns, rows});
      CHECK(lines.size() == rows);
      CHECK(std::ranges::all_of(lines, [columns](const Line& line) {
        return display_width(paint(line, false, columns)) <= columns;
      }));
    }
  }
}

TEST_CASE("keys scroll, order and quit") {
  TopView view;
  view.show(hung_job(100));
  CHECK_THAT(screen_of(view), Has("rows 1-"));
  for (const char* bytes : {"\x1b", "[", "B", "j"}) CHECK(view.press(bytes));
  CHECK_THAT(screen_of(view), Has("rows 3-"));
  view.press("G");
  CHECK_THAT(screen_of(view), Has("-100 of 100"));
  view.press("s");
  CHECK_THAT(screen_of(view), Has("by rank") && !Has("stalled  "));
  view.press("s");
  CHECK_THAT(screen_of(view), Has("slowest first") && Has("stalled  "));
  view.show_problem("no answer");
  CHECK_THAT(screen_of(view), Has("out of date: no answer") && Has("stalled  "));
  CHECK_FALSE(view.press("\x1bq"));
}

TEST_CASE("status shows every rank of 64, and of more only those in trouble") {
  const auto text = [](int size, bool all) {
    return paint_all(status_lines(hung_job(size), 100, all), false);
  };
  CHECK_THAT(text(64, false), Has("\n  63  n7"));
  CHECK_THAT(text(65, false), Has("\n  43  n5") && !Has("\n  63  n7") && Has("--all"));
  CHECK_THAT(text(65, true), Has("\n  64  n8"));
}

}  // namespace
}  // namespace muster
