#include "launcher/commands/commands.hpp"

namespace muster {

int top_command(const Arguments& /*arguments*/) { return 1; }

}  // namespace muster
