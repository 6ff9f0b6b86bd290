// The machine that the stand-in libraries pretend to be: the file that STAND_IN_MACHINE names, with
// a "key value" on each line. It is read again at every question, so a test may change it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace stand_in {

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Empty if the key is missing.
inline std::string text(const std::string& key) {
  std::ifstream file(variable("STAND_IN_MACHINE"));
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key + " ")) return line.substr(key.size() + 1);
  }
  return "";
}

inline std::vector<unsigned long long> numbers(const std::string& key) {
  std::istringstream words(text(key));
  std::vector<unsigned long long> found;
  for (unsigned long long value = 0; words >> value;) found.push_back(value);
  return found;
}

inline unsigned long long number(const std::string& key) {
  return std::strtoull(text(key).c_str(), nullptr, 10);
}

inline std::string of_gpu(unsigned index, const std::string& key) {
  return "gpu" + std::to_string(index) + "." + key;
}

/// Blocks for as long as the key is set.
inline void hang_on(const std::string& key) {
  while (number(key) != 0) ::usleep(50'000);
}

inline std::string of_pair(unsigned one, unsigned other, const std::string& key) {
  return "pair" + std::to_string(std::min(one, other)) + "-" +
         std::to_string(std::max(one, other)) + "." + key;
}

/// Sleeps for as many milliseconds as the key says.
inline void pause_for(const std::string& key) { ::usleep(number(key) * 1000); }

/// Lets a fault befall data on its way. False if the transfer is to fail.
inline bool suffer(const std::string& fault, void* data, size_t size) {
  if (fault == "hangs") {
    for (;;) ::pause();
  }
  if (fault == "crashes") std::abort();
  if (fault == "corrupts") static_cast<char*>(data)[size - 1] ^= 1;
  return fault != "fails";
}

}  // namespace stand_in
