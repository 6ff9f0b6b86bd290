#include "launcher/options/config_file.hpp"

#include "launcher/typed.hpp"
#include "support/catch.hpp"

namespace muster {
namespace {

/// "flag=value@origin" for each setting, in the order of their keys.
Words settings_in(std::string_view text) {
  Words found;
  for (const auto& [flag, setting] : parse_config(text, "f").settings) {
    found.push_back(std::string(flag->name) + "=" + setting.value + "@" + setting.origin);
  }
  return found;
}

TEST_CASE("TOML's values become what would be typed") {
  const auto [line, typed_as] = GENERATE(table<const char*, const char*>({
      {"max_restarts = 3", "max-restarts=3"},
      {"--max-restarts = '3'", "max-restarts=3"},
      {"hang-timeout = 1.5", "hang-timeout=1.5"},
      {"warm = false", "warm=false"},
      {"gpus = [0, '2-3']", "gpus=0,2-3"},
      {"nnodes = [2, 4]", "nnodes=2:4"},
      {"port-range = [30000, 30100]", "port-range=30000-30100"},
      {"tee = {0 = 3, 1 = 2}", "tee=0:3,1:2"},
      {"[rdzv_conf]\nis_host = true\njoin_timeout = 60", "rdzv-conf=is_host=true,join_timeout=60"},
      {"duplicate-stdout-filters = ['a,b', 'c']", "duplicate-stdout-filters=a,,b,c"},
  }));
  CHECK(settings_in(line) == Words{std::string(typed_as) + "@f:1"});
}

TEST_CASE("a config file may hold the script") {
  CHECK(parse_config("args = ['--lr', 0.1]\nscript = 'a.py'", "f").program ==
        Words{"a.py", "--lr", "0.1"});
}

TEST_CASE("a config file from Windows reads as a clean one") {
  CHECK(settings_in("\xEF\xBB\xBF# réglages\r\n\r\n\trole = \"entraîneur\"  # é\r\nwarm = true") ==
        Words{"role=entraîneur@f:3", "warm=true@f:4"});
}

TEST_CASE("a mistake in a config file gets its line and a remedy") {
  const auto [line, message] = GENERATE(table<const char*, const char*>({
      {"max_restart = 3", "did you mean max-restarts?"},
      {"scirpt = 'a.py'", "did you mean script?"},
      {"[muster]\nwarm = true", "put the flags at its top level"},
      {"hang-timeout = 10m", "with text in quotes"},
      {"nnodes = true", "it takes N|MIN:MAX, not true or false"},
      {"config = 'other.toml'", "it belongs on the command line"},
      {"args = ['a']", "it needs a script beside it"},
      {"role = \"a\\u0000\"", "null character"},
      {"gpus = [[0]]", "a number or a list of those"},
      {"log_dir = 'b'", "it is also set at f:1"},
  }));
  const std::string text = std::string("log-dir = 'a'\n") + line;
  CHECK_THROWS_WITH(parse_config(text, "f"), Has("f:2: ") && Has(message));
}

TEST_CASE("the limits of a config file") {
  CHECK(settings_in(std::string(kLargestConfig, '\n')).empty());
  CHECK_THROWS_WITH(settings_in(std::string(kLargestConfig + 1, '\n')), Has("limit of 64"));
  CHECK_THROWS_WITH(settings_in({"\xFF\xFEw\0a\0", 6}), Has("save it as UTF-8"));
  CHECK_THROWS_AS(settings_in("gpus = " + std::string(60'000, '[')), UsageError);
  std::string dotted;
  for (int depth = 0; depth < 4096; ++depth) dotted += "a.";
  CHECK_THROWS_WITH(settings_in(dotted + "a = 1"), Has("has no sections"));
  CHECK_THROWS_WITH(settings_in(dotted + "a.a = 1"), Has("limit of 4096 dots"));
}

TEST_CASE("a letter of any script outside quotes is a mistake like any other") {
  const std::string text = GENERATE("role = été", "rôle = 1", "role = \"a\" Ф", "[あ]", "[[\n");
  CHECK_THROWS_WITH(settings_in(text), Has("as TOML"));
}

}  // namespace
}  // namespace muster
