#include "etcd.hpp"

namespace muster::simulator {

void Etcd::consult(int from, Consult consult, Duration limit, std::function<void(Record)> done) {
  const auto ask = [this, from, consult = std::move(consult), limit, done = std::move(done)] {
    const bool reached = network_.passes(from, host_) && network_.passes(host_, from);
    const Record record = reached ? serve(from, consult) : Record();
    time_.after(time_.some_time(network_.latency), [=, this] {
      if (reached && network_.passes(host_, from)) return done(record);
      time_.after(limit, [done] { done({.error = "it does not answer"}); });
    });
  };
  time_.after(time_.some_time(network_.latency), ask);
}

Record Etcd::serve(int from, const Consult& consult) {
  if (consult.kind == Consult::Kind::kRead) return aged(writer_);
  const int before = writer_;
  if (consult.ledger && consult.revision == record_.revision) {
    record_ = {.revision = record_.revision + 1, .ledger = consult.ledger};
    writer_ = from;
  }
  Record answer = aged(before);
  renewed_[from] = time_.now();
  return answer;
}

Record Etcd::aged(int writer) const {
  Record record = record_;
  if (writer >= 0) {
    record.age = std::chrono::floor<std::chrono::seconds>(time_.now() - renewed_.at(writer));
  }
  return record;
}

}  // namespace muster::simulator
