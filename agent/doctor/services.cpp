#include "agent/doctor/services.hpp"

namespace muster {

void add_preflight_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
