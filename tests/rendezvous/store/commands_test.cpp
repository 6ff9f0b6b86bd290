// What each command does, byte for byte.
#include "talker.hpp"

namespace muster::store::wire {

TEST_CASE("store: requests may be split at any byte") {
  const std::string requests =
      kOpening + request(kMultiSet, 2, "a", "1", "b", "") + request(kAppend, "b", "xy") +
      request(kAdd, "a", -3) + request(kMultiGet, 3, "a", "b", "none") +
      request(kCheck, 2, "a", "b") + request(kCheck, 2, "none", "b") + request(kWait, 2, "a", "b") +
      request(kDelete, "a") + request(kDelete, "a") + request(kCountKeys) + request(kListKeys) +
      request(kPing) + "abcd";
  const std::string replies = field(-2) + field("-2") + field("xy") + field("") + kZero + kOne +
                              kZero + field(1) + kNumberZero + field(1) + field(1) + field("b") +
                              "abcd";
  for (size_t size = 1; size <= requests.size(); ++size) {
    KeySpace keys;
    Talker client(keys, "");
    std::string got;
    for (size_t at = 0; at < requests.size(); at += size)
      got += client.ask(requests.substr(at, size));
    REQUIRE(got == replies);
  }
}

TEST_CASE("store: a command on no keys is answered at once") {
  KeySpace keys;
  Talker client(keys);
  for (const Code code : {kWait, kCheck}) CHECK(client.ask(request(code) + kNumberZero) == kZero);
  for (const Code code : {kMultiGet, kMultiSet})
    CHECK(client.ask(request(code) + kNumberZero).empty());
  CHECK(keys.values().empty());
}

TEST_CASE("store: compare and set") {
  KeySpace keys;
  Talker client(keys);
  CHECK(client.ask(request(kCompareSet, "k", "old", "new")) == field("old"));
  CHECK(keys.values().empty());
  CHECK(client.ask(request(kCompareSet, "k", "", "first")) == field("first"));
  CHECK(client.ask(request(kCompareSet, "k", "other", "second")) == field("first"));
  CHECK(client.ask(request(kCompareSet, "k", "first", "second")) == field("second"));
}

TEST_CASE("store: a wait ends once, when its last key is made") {
  KeySpace keys;
  Talker waiter(keys);
  Talker writer(keys);
  CHECK(waiter.ask(request(kWait, 3, "a", "b", "b")).empty());
  writer.ask(request(kSet, "a", ""));
  CHECK(waiter.session.awaited(1) == std::vector<std::string>{"b"});
  CHECK(waiter.wakes == 0);
  writer.ask(GENERATE(request(kSet, "b", ""), request(kAdd, "b", 1), request(kAppend, "b", ""),
                      request(kCompareSet, "b", "", "x"), request(kPush, "b", "x")));
  writer.ask(request(kSet, "b", "again"));
  CHECK(waiter.wakes == 1);
  CHECK(waiter.take() == kZero);
}

TEST_CASE("store: a wait that is still arriving does not end early") {
  KeySpace keys;
  Talker waiter(keys);
  Talker writer(keys);
  waiter.ask(request(kWait, 2, "a"));
  writer.ask(request(kSet, "a", ""));
  CHECK(waiter.ask(field("b")).empty());
  writer.ask(request(kSet, "b", ""));
  CHECK(waiter.take() == kZero);
}

TEST_CASE("store: a wait that was cancelled, or whose client left, gets no late answer") {
  KeySpace keys;
  Talker waiter(keys);
  CHECK(waiter.ask(request(kWait, 1, "a") + request(kCancelWait)) == kOne);
  Talker(keys).ask(request(kWait, 1, "a"));
  Talker(keys).ask(request(kSet, "a", ""));
  CHECK(waiter.take().empty());
}

TEST_CASE("store: a queue is first in, first out, and a push wakes one waiter") {
  KeySpace keys;
  Talker first(keys);
  Talker second(keys);
  Talker writer(keys);
  first.ask(request(kWait, 1, "q"));
  second.ask(request(kWait, 1, "q"));
  writer.ask(request(kPush, "q", "x"));
  CHECK(first.take() + second.take() == kZero);
  CHECK(writer.ask(request(kPush, "q", "y") + request(kLength, "q") + request(kCountKeys)) ==
        field(2) + kNumberZero);
  CHECK(first.ask(request(kPop, "q")) == field(2) + field("x"));
  CHECK(second.ask(request(kPop, "q") + request(kPop, "q")) ==
        kZero + field(1) + field("y") + kNumberZero);
}

TEST_CASE("store: a barrier opens when it is full, and stays open") {
  KeySpace keys;
  Talker first(keys);
  Talker second(keys);
  CHECK(first.ask(request(kBarrier, "b", 2)).empty());
  CHECK(second.ask(request(kBarrier, "b", 2)) == kZero);
  CHECK(first.take() == kZero);
  CHECK(Talker(keys).ask(request(kBarrier, "b", 2)) == kZero);
}

TEST_CASE("store: old clients are known by their numbering") {
  KeySpace keys;
  Talker client(keys, "");
  CHECK(client.ask(request(3, "init/", 1) + request(0, "/k", "v")) == field(1));
  SECTION("torch 2.1 appends with 8 and deletes with 7") {
    CHECK(client.ask(request(8, "/k", "w") + request(2, "/k")) == field("vw"));
    CHECK(client.ask(request(7, "/k")) == field(1));
  }
  SECTION("torch 2.0 deletes with 8") {
    CHECK(client.ask(request(8, "/k")) == field(1));
    CHECK(client.ask(request(8, "/k") + request(6)) == kNumberZero + field(1));
  }
}

TEST_CASE("store: polling and waiting are no change") {
  KeySpace keys;
  Talker client(keys);
  client.ask(request(kAdd, "k", 1));
  const auto before = keys.changes();
  client.ask(request(kAdd, "k") + kNumberZero + request(kGet, "k") + request(kSet, "k", "1") +
             request(kWait, 1, "other"));
  CHECK(keys.changes() == before);
  client.ask(request(kAdd, "k", 1));
  CHECK(keys.changes() > before);
}

}  // namespace muster::store::wire
