#include "agent/python/services.hpp"

namespace muster {

void add_python_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
