#include "agent/findings/services.hpp"

namespace muster {

void add_finding_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
