#include "launcher/report/recorder.hpp"

namespace muster {

std::function<void()> record_job(const JobSpec&, const std::string&, EventBus&) {
  return [] {};
}

void write_last_report(const std::string&, const Outcome&, bool) {}

}  // namespace muster
