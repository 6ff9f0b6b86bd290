// etcd and its client in one: a single key, on a lease.
#pragma once

#include <map>

#include "network.hpp"

namespace muster::simulator {

class Etcd {
 public:
  Etcd(Timeline& time, Network& network, int host) : time_(time), network_(network), host_(host) {}

  /// A request may take effect although its answer is lost.
  void consult(int from, Consult consult, Duration limit, std::function<void(Record)> done);

  const std::optional<Ledger>& ledger() const { return record_.ledger; }

 private:
  Record serve(int from, const Consult& consult);
  Record aged(int writer) const;

  Timeline& time_;
  Network& network_;
  int host_;
  Record record_;
  int writer_ = -1;
  std::map<int, Duration> renewed_;  // By host.
};

}  // namespace muster::simulator
