// Who may do what on a server.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string_view>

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
  // Lines of `ROLE TOKEN`. No error quotes the file.
  static Result<Access> Read(const std::filesystem::path& tokens);

  // For the value of a call's authorization header, if that is `Bearer` and a known token.
  std::optional<Role> RoleOf(std::string_view authorization) const;

 private:
  Status AddLine(std::string_view line);

  std::map<Digest, Role> roles_;  // By the token's hash.
};

}  // namespace granary
