#include "compiler/link/model_name.h"

#include <algorithm>
#include <array>

#include "support/c_identifier.h"

namespace granary {
namespace {

// Leaves room for "lib", ".weights" and a temporary file's suffix within NAME_MAX.
constexpr size_t kMaxNameBytes = 200;

// <cctype> would depend on the locale.
bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool IsControl(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

}  // namespace

Status CheckModelName(std::string_view name) {
  if (name.empty()) return Fail("the model's name is empty");
  if (name.size() > kMaxNameBytes) {
    return Fail("the model's name has {} bytes, and the limit is {}", name.size(), kMaxNameBytes);
  }
  if (name.contains('/') || std::ranges::any_of(name, IsControl)) {
    return Fail("the model's name {:?} holds a slash or a control character", name);
  }
  return {};
}

std::string CPrefix(std::string_view name) {
  std::string prefix;
  bool after_gap = false;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_ascii = byte < 0x80;
    const bool is_kept = IsLetter(c) || IsDigit(c) || !is_ascii;
    if (is_kept && after_gap && !prefix.empty()) prefix += '_';
    if (is_kept) prefix += is_ascii ? std::string(1, c) : Format("{:02x}", byte);
    after_gap = !is_kept;
  }
  if (prefix.empty()) return "model";
  // An identifier cannot start with a digit, and "granary_" could clash with the runtime's symbols.
  const bool needs_escape = IsDigit(prefix.front()) || prefix.starts_with("granary_");
  return needs_escape ? "model_" + prefix : prefix;
}

Status CheckExternSymbol(std::string_view symbol, std::string_view model_name) {
  GRANARY_TRY(CheckCIdentifier("the extern symbol", symbol));
  constexpr std::array<std::string_view, 9> kStarts{
      "input", "output", "load", "unload", "create_", "destroy_", "set_", "run", "describe_"};
  const auto is_taken = [&](std::string_view start) {
    return symbol.starts_with(Format("{}_{}", CPrefix(model_name), start));
  };
  if (symbol.starts_with("granary_") || std::ranges::any_of(kStarts, is_taken))
    return Fail("the extern symbol '{}' starts like one that the model's library defines", symbol);
  return {};
}

}  // namespace granary
