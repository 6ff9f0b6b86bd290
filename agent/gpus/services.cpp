#include "agent/gpus/services.hpp"

namespace muster {

void add_gpu_services(Node& /*node*/, Services& /*services*/) {}

}  // namespace muster
