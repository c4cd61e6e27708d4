// Flags that may also come from the environment or a config file. Only those that say where work
// happens are such settings, so nothing outside the command line can change an output.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "support/error.h"

namespace granary {

// The group of options that are settings, and its heading in --help.
inline constexpr const char* kSettings =
    "SETTINGS (also from $GRANARY_NAME, or `name = value` in the config file)";

// The config file, the environment or the command line.
struct SettingSource {
  std::string name;
  std::map<std::string, std::vector<std::string>> values;  // By flag, without its dashes.
};

// Each overrides those before it.
using SettingSources = std::vector<SettingSource>;

// granary/ under an XDG base folder, which `variable` names or else is `default_in_home`. Empty if
// the environment names no place for it.
std::filesystem::path UserFolder(const char* variable, const char* default_in_home);

// Those on the command line, as arguments for another `granary`. It must precede ApplySettings.
std::vector<std::string> GivenSettings(const CLI::App& command);

// After parsing, gives each setting of `command` that had no flag its value from the environment,
// or else from the config file. `app` knows which settings other commands have. Returns all that
// each source held, overridden or not.
Result<SettingSources> ApplySettings(const CLI::App& app, CLI::App& command);

}  // namespace granary
