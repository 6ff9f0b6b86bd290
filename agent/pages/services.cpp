#include "agent/pages/services.hpp"

namespace muster {

void add_page_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
