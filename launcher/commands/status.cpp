#include "launcher/commands/commands.hpp"

namespace muster {

int status_command(const Arguments& /*arguments*/) { return 1; }

}  // namespace muster
