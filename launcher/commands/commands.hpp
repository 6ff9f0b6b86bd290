// The subcommands. Each takes the words after its name and returns the exit status, or throws.
#pragma once

#include <string>
#include <vector>

namespace muster {

using Arguments = std::vector<std::string>;

int status_command(const Arguments& arguments);
int top_command(const Arguments& arguments);
int stacks_command(const Arguments& arguments);
int logs_command(const Arguments& arguments);
int restart_command(const Arguments& arguments);
int stop_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int store_command(const Arguments& arguments);

}  // namespace muster
