#include "agent/watchdog/services.hpp"

namespace muster {

void add_watchdog_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
