#include "agent/control/services.hpp"

namespace muster {

void add_control_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
