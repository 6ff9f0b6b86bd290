#include "fuzz.hpp"
#include "launcher/options/config_file.hpp"
#include "launcher/report/format.hpp"

void muster::fuzz(std::string_view input) {
  refusing([&] { parse_config(input, "job.toml"); });
  refusing([&] {
    const std::string written = report_json(parse_report(input).history);
    require(!written.empty(), "what was read can be written");
  });
}
