#include "remote/server/access.h"

#include <openssl/crypto.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "remote/server/peer.h"
#include "support/user_file.h"

namespace granary {
namespace {

constexpr std::array<std::string_view, 3> kRoleNames{"read-only", "execute-only", "read-write"};
constexpr const char* kScheme = "bearer";
constexpr std::string_view kBlanks = " \t\r";

// Empty once there are no more.
std::string_view TakeWord(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

bool EndsLine(std::string_view word) { return word.empty() || word.starts_with('#'); }

}  // namespace

std::string_view NameOf(Role role) { return kRoleNames[std::to_underlying(role)]; }

Access Access::OwnedBy(uid_t owner) {
  Access access;
  access.owner_ = owner;
  return access;
}

Result<Access> Access::Read(const std::filesystem::path& tokens) {
  const std::string text = GRANARY_TRY(ReadUserText(tokens));
  Access access;
  int number = 0;
  for (const auto line : std::views::split(text, '\n')) {
    GRANARY_TRY(WithContext(Format("'{}', line {}", tokens.string(), ++number),
                            access.AddLine(std::string_view(line))));
  }
  if (access.roles_.empty()) return Fail("'{}' holds no tokens", tokens.string());
  return access;
}

Status Access::AddLine(std::string_view line) {
  const std::string_view role_name = TakeWord(line);
  if (EndsLine(role_name)) return {};
  const std::string_view token = TakeWord(line);
  const auto name = std::ranges::find(kRoleNames, role_name);
  if (name == kRoleNames.end() || EndsLine(token) || !EndsLine(TakeWord(line)))
    return Fail("it is not ROLE TOKEN, with one of the roles {}", Join(kRoleNames, ", "));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    return Fail("a token must be printable ASCII");
  const auto role = static_cast<Role>(name - kRoleNames.begin());
  if (roles_.emplace(Sha256(token), role).first->second != role)
    return Fail("its token already has another role");
  return {};
}

std::optional<Role> Access::RoleOf(std::string_view authorization) const {
  if (roles_.empty()) return Role::kReadWrite;
  const std::string scheme(TakeWord(authorization));
  const Digest offered = Sha256(TakeWord(authorization));
  if (strcasecmp(scheme.c_str(), kScheme) != 0 || !TakeWord(authorization).empty())
    return std::nullopt;
  // Every token is compared whole, so the time says nothing of any of them.
  std::optional<Role> found;
  for (const auto& [token, role] : roles_) {
    if (CRYPTO_memcmp(&token, &offered, sizeof(offered)) == 0) found = role;
  }
  return found;
}

Status Access::CheckOwner(const Address& local, const Address& peer) const {
  if (!owner_) return {};
  constexpr std::string_view kRule =
      "without --tokens, only the user who started this server may write to it";
  if (GRANARY_TRY(WithContext(Format("{}, and it cannot tell who is calling", kRule),
                              UserOfPeer(local, peer))) == *owner_)
    return {};
  return Fail("{}", kRule);
}

}  // namespace granary
