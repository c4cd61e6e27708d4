#include "tools/granary/settings.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <span>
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

// Returns the names of the settings of every command.
std::set<std::string> SettingNames(const CLI::App& app) {
  std::set<std::string> names;
  for (const CLI::Option* option : app.get_options(IsSetting))
    names.insert(option->get_lnames().front());
  for (const CLI::App* command : app.get_subcommands({})) names.merge(SettingNames(*command));
  return names;
}

std::string VariableFor(const std::string& name) {
  std::string variable = "GRANARY_" + name;
  std::ranges::transform(variable, variable.begin(),
                         [](char c) { return c == '-' ? '_' : std::toupper(c); });
  return variable;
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

Result<std::map<std::string, Values>> ReadConfig(const std::set<std::string>& names,
                                                 const std::filesystem::path& path) {
  std::istringstream lines(GRANARY_TRY(ReadUserText(path)));
  std::map<std::string, Values> config;
  try {
    for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(lines)) {
      // A line without a name may be a stray secret, so only what looks like a flag is quoted.
      const std::string name = item.fullname();
      const bool is_quotable =
          name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_.") == std::string::npos;
      if (!names.contains(name) || name == "config")
        return Fail("{}: {} is no setting (flags that change the output go on the command line)",
                    path.string(), is_quotable ? "'" + name + "'" : "a line");
      config[name].append_range(item.inputs);
    }
  } catch (const std::exception&) {
    return Fail("{}: it is not lines of name = \"value\"", path.string());
  }
  return config;
}

constexpr const char* kUrlFlags[] = {"remote-cache", "remote-executor", "server"};

std::span<const std::string> ValuesOf(const SettingSource& source, const std::string& name) {
  const auto found = source.values.find(name);
  if (found == source.values.end()) return {};
  return found->second;
}

// Returns the source's headers, with the URL left empty.
Result<UrlHeaders> HeadersIn(const SettingSource& source) {
  UrlHeaders group;
  for (const std::string& pair : ValuesOf(source, "remote-header")) {
    auto [name, value] = GRANARY_TRY(WithContext("--remote-header", SplitPair(pair)));
    group.headers[CLI::detail::to_lower(std::move(name))] = std::move(value);
  }
  for (const std::string& value : ValuesOf(source, "remote-insecure-headers")) {
    if (!CLI::detail::lexical_cast(value, group.may_be_unencrypted))
      return Fail("--remote-insecure-headers: it needs true or false");
  }
  return group;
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

Result<SettingSources> ApplySettings(const CLI::App& app, CLI::App& command) {
  const std::vector<CLI::Option*> settings = command.get_options(IsSetting);
  if (settings.empty()) return {};
  SettingSource flags{"the command line"};
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.values[name] = option->results();
  }

  const std::set<std::string> names = SettingNames(app);
  SettingSource environment{"the environment"};
  for (const std::string& name : names) {
    if (const std::string value = Environment(VariableFor(name)); !value.empty())
      environment.values[name] = {value};
  }
  for (CLI::Option* option : settings) {
    const std::string& name = option->get_lnames().front();
    GRANARY_TRY(Apply(*option, environment.values[name], "$" + VariableFor(name)));
  }

  const CLI::Option& named = *command.get_option("--config");
  std::filesystem::path path = UserFolder("XDG_CONFIG_HOME", ".config") / "config.toml";
  if (named.count() > 0) {
    path = named.results().front();
  } else if (std::error_code unreadable;
             !path.is_absolute() || !std::filesystem::exists(path, unreadable)) {
    return SettingSources{environment, flags};
  }
  SettingSource file{path.string(), GRANARY_TRY(ReadConfig(names, path))};
  for (CLI::Option* option : settings)
    GRANARY_TRY(Apply(*option, file.values[option->get_lnames().front()], file.name));
  return SettingSources{file, environment, flags};
}

Result<std::pair<std::string, std::string>> SplitPair(const std::string& pair) {
  const size_t mark = pair.find('=');
  if (mark == 0 || mark == std::string::npos) return Fail("it needs NAME=VALUE");
  return std::pair(pair.substr(0, mark), pair.substr(mark + 1));
}

Result<std::vector<UrlHeaders>> BindHeaders(const SettingSources& sources) {
  std::vector<UrlHeaders> bound;
  std::map<std::string, std::string> in_force;
  for (const SettingSource& source : sources) {
    std::map<std::string, std::string> own;
    for (const char* flag : kUrlFlags) {
      for (const std::string& url : ValuesOf(source, flag)) {
        in_force[flag] = url;
        if (!url.empty()) own[flag] = url;
      }
    }
    UrlHeaders group = GRANARY_TRY(WithContext(source.name, HeadersIn(source)));
    for (const auto& [flag, url] : own.empty() ? in_force : own) {
      group.url = url;
      bound.push_back(group);
    }
  }
  return bound;
}

}  // namespace granary
