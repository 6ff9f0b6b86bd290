#include "agent/warm/services.hpp"

namespace muster {

void add_warm_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
