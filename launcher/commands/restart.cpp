#include "launcher/commands/commands.hpp"

namespace muster {

int restart_command(const Arguments& /*arguments*/) { return 1; }

}  // namespace muster
