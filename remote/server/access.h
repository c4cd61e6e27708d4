// Who may do what on a server.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string_view>

#include "remote/address.h"
#include "support/digest.h"
#include "support/error.h"

namespace granary {

// Each may do all that those before it may.
enum class Role {
  kReadOnly,
  kExecuteOnly,  // Uploads blobs, which are verified, and executes.
  kReadWrite,    // Writes action results, which nobody can verify.
};

std::string_view NameOf(Role role);

class Access {
 public:
  // Everyone is read-write.
  Access() = default;
  // That user is read-write, and the machine's others are read-only.
  static Access OwnedBy(uid_t owner);
  // Lines of `ROLE TOKEN`. No error quotes the file.
  static Result<Access> Read(const std::filesystem::path& tokens);

  // For the value of a call's authorization header, if that is `Bearer` and a known token.
  std::optional<Role> RoleOf(std::string_view authorization) const;
  // Fails, with the reason, if there is an owner and the peer of this connection is not known to be
  // that user. Its role is then read-only, whatever RoleOf says.
  Status CheckOwner(const Address& local, const Address& peer) const;
  bool HasOwner() const { return owner_.has_value(); }

 private:
  Status AddLine(std::string_view line);

  std::map<Digest, Role> roles_;  // By the token's hash.
  std::optional<uid_t> owner_;
};

}  // namespace granary
