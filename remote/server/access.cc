#include "remote/server/access.h"

#include <openssl/crypto.h>
#include <strings.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "remote/server/peer.h"
#include "support/enum_table.h"
#include "support/user_file.h"

namespace granary {
namespace {

struct RoleRow {
  ClientRole key;
  std::string_view name;
  bool executes;
  bool writes_results;
};

constexpr auto kRoles = MakeEnumTable<RoleRow>({
    {ClientRole::kReadOnly, "read-only", false, false},
    {ClientRole::kExecuteOnly, "execute-only", true, false},
    {ClientRole::kReadWrite, "read-write", true, true},
});

constexpr const char* kScheme = "bearer";
constexpr std::string_view kBlanks = " \t\r";

// Removes and returns the first word of `text`, or an empty one if there are no more.
std::string_view TakeWord(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

bool EndsLine(std::string_view word) { return word.empty() || word.starts_with('#'); }

}  // namespace

std::string_view NameOf(ClientRole role) { return kRoles[role].name; }

bool Allows(ClientRole role, Permission permission) {
  switch (permission) {
    case Permission::kRead:
      return true;
    case Permission::kExecute:
      return kRoles[role].executes;
    case Permission::kWriteResults:
      return kRoles[role].writes_results;
  }
  std::unreachable();
}

AccessControl AccessControl::OwnedBy(uid_t owner) {
  AccessControl access;
  access.owner_ = owner;
  return access;
}

Result<AccessControl> AccessControl::Read(const std::filesystem::path& tokens) {
  const std::string text = GRANARY_TRY(ReadUserText(tokens));
  AccessControl access;
  int number = 0;
  for (const auto line : std::views::split(text, '\n')) {
    GRANARY_TRY(WithContext(Format("'{}', line {}", tokens.string(), ++number),
                            access.AddLine(std::string_view(line))));
  }
  if (access.roles_.empty()) return Fail("'{}' holds no tokens", tokens.string());
  return access;
}

Status AccessControl::AddLine(std::string_view line) {
  const std::string_view role_name = TakeWord(line);
  if (EndsLine(role_name)) return {};
  const std::string_view token = TakeWord(line);
  const std::optional<ClientRole> role = kRoles.Named(role_name);
  if (!role || EndsLine(token) || !EndsLine(TakeWord(line)))
    return Fail("it is not ROLE TOKEN, with one of the roles {}",
                Join(kRoles, ", ", &RoleRow::name));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    return Fail("a token must be printable ASCII");
  if (roles_.emplace(Sha256(token), *role).first->second != *role)
    return Fail("its token already has another role");
  return {};
}

std::optional<ClientRole> AccessControl::RoleOf(std::string_view authorization) const {
  if (roles_.empty()) return ClientRole::kReadWrite;
  const std::string scheme(TakeWord(authorization));
  const Digest offered = Sha256(TakeWord(authorization));
  if (strcasecmp(scheme.c_str(), kScheme) != 0 || !TakeWord(authorization).empty())
    return std::nullopt;
  // Compare every token in full, so that the time taken reveals nothing about them.
  std::optional<ClientRole> found;
  for (const auto& [token, role] : roles_) {
    if (CRYPTO_memcmp(&token, &offered, sizeof(offered)) == 0) found = role;
  }
  return found;
}

Status AccessControl::CheckOwner(const Address& local, const Address& peer) const {
  if (!owner_) return {};
  constexpr std::string_view kRule =
      "without --tokens, only the user who started this server may write to it";
  if (GRANARY_TRY(WithContext(Format("{}, and it cannot tell who is calling", kRule),
                              UserOfPeer(local, peer))) == *owner_)
    return {};
  return Fail("{}", kRule);
}

}  // namespace granary
