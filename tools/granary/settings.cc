#include "tools/granary/settings.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "support/user_file.h"

namespace granary {
namespace {

using Values = std::vector<std::string>;

std::string Environment(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  return value != nullptr ? value : "";
}

bool IsSetting(const CLI::Option* option) {
  return option != nullptr && option->get_group() == kSettings;
}

bool HasSetting(const CLI::App& app, const std::string& name) {
  return IsSetting(app.get_option_no_throw("--" + name)) ||
         std::ranges::any_of(app.get_subcommands({}),
                             [&](const CLI::App* command) { return HasSetting(*command, name); });
}

// `origin` names where the values came from, in an error.
Status Apply(CLI::Option& option, const Values& values, std::string_view origin) {
  if (option.count() > 0 || values.empty()) return {};
  try {
    option.add_result(values);
    option.run_callback();
  } catch (const CLI::Error& error) {
    return Fail("{}: {}", origin, error.what());
  }
  return {};
}

Result<std::map<std::string, Values>> ReadConfig(const CLI::App& app,
                                                 const std::filesystem::path& path) {
  std::istringstream lines(GRANARY_TRY(ReadUserText(path)));
  std::map<std::string, Values> config;
  try {
    for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(lines)) {
      // A line without a name may be a stray secret, so only what looks like a flag is quoted.
      const std::string name = item.fullname();
      const bool is_quotable =
          name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_.") == std::string::npos;
      if (!HasSetting(app, name) || name == "config")
        return Fail("{}: {} is no setting (flags that change the output go on the command line)",
                    path.string(), is_quotable ? "'" + name + "'" : "a line");
      config[name].append_range(item.inputs);
    }
  } catch (const std::exception&) {
    return Fail("{}: it is not lines of name = \"value\"", path.string());
  }
  return config;
}

}  // namespace

std::filesystem::path UserFolder(const char* variable, const char* default_in_home) {
  if (const std::filesystem::path base = Environment(variable); base.is_absolute())
    return base / "granary";
  if (const std::filesystem::path home = Environment("HOME"); home.is_absolute())
    return home / default_in_home / "granary";
  return {};
}

std::vector<std::string> GivenSettings(const CLI::App& command) {
  std::vector<std::string> arguments;
  for (const CLI::Option* option : command.get_options(IsSetting)) {
    for (const std::string& value : option->results())
      arguments.push_back(Format("--{}={}", option->get_lnames().front(), value));
  }
  return arguments;
}

Status ApplySettings(const CLI::App& app, CLI::App& command) {
  const std::vector<CLI::Option*> settings = command.get_options(IsSetting);
  if (settings.empty()) return {};
  for (CLI::Option* option : settings) {
    std::string variable = "GRANARY_" + option->get_lnames().front();
    std::ranges::transform(variable, variable.begin(),
                           [](char c) { return c == '-' ? '_' : std::toupper(c); });
    if (const std::string value = Environment(variable); !value.empty())
      GRANARY_TRY(Apply(*option, {value}, "$" + variable));
  }

  const CLI::Option& named = *command.get_option("--config");
  std::filesystem::path path = UserFolder("XDG_CONFIG_HOME", ".config") / "config.toml";
  if (named.count() > 0) {
    path = named.results().front();
  } else if (std::error_code unreadable;
             !path.is_absolute() || !std::filesystem::exists(path, unreadable)) {
    return {};
  }
  std::map<std::string, Values> config = GRANARY_TRY(ReadConfig(app, path));
  for (CLI::Option* option : settings)
    GRANARY_TRY(Apply(*option, config[option->get_lnames().front()], path.string()));
  return {};
}

}  // namespace granary
