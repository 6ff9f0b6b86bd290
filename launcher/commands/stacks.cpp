#include "launcher/commands/commands.hpp"

namespace muster {

int stacks_command(const Arguments& /*arguments*/) { return 1; }

}  // namespace muster
