#include "tools/granary/remote_headers.h"

#include <map>
#include <span>

namespace granary {
namespace {

constexpr const char* kUrlFlags[] = {"remote-cache", "remote-executor", "server"};

std::span<const std::string> ValuesOf(const SettingSource& source, const std::string& name) {
  const auto found = source.values.find(name);
  if (found == source.values.end()) return {};
  return found->second;
}

// With no URL yet.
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
