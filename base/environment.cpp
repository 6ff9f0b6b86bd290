#include "base/environment.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"

namespace muster {

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

std::optional<std::string> lookup(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  if (found == environment.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string> find_program(std::string_view program, const Environment& environment) {
  const auto runnable = [](const std::string& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           ::access(path.c_str(), X_OK) == 0;
  };
  const std::string name(program);
  if (contains(name, "/")) return runnable(name) ? std::optional(name) : std::nullopt;
  const std::string search = lookup(environment, "PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const std::string_view folder : split(search, ':')) {
    std::string path = std::string(folder.empty() ? "." : folder) + "/" + name;
    if (runnable(path)) return path;
  }
  return std::nullopt;
}

}  // namespace muster
