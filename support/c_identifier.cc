#include "support/c_identifier.h"

#include <algorithm>

namespace granary {
namespace {

// <cctype> would depend on the locale.
bool CanStart(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool CanContinue(char c) { return CanStart(c) || (c >= '0' && c <= '9'); }

}  // namespace

Status CheckCIdentifier(std::string_view what, std::string_view name) {
  if (!name.empty() && CanStart(name.front()) && std::ranges::all_of(name, CanContinue)) return {};
  return Fail("{} {:?} is not a C identifier", what, name);
}

}  // namespace granary
