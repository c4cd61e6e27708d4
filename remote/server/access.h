// Decides what each client of a server may do, by its token or else by its user on this machine.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>

#include "remote/address.h"
#include "support/digest.h"
#include "support/error.h"

namespace granary {

// What a token lets its holder do. Every role may read.
enum class ClientRole : uint8_t { kReadOnly, kExecuteOnly, kReadWrite };

// What a call needs to be allowed.
enum class Permission : uint8_t {
  kRead,
  kExecute,       // Covers uploading blobs too, since their digests verify them.
  kWriteResults,  // Nothing can verify an action's result, so this takes the most trust.
};

std::string_view NameOf(ClientRole role);
bool Allows(ClientRole role, Permission permission);

class AccessControl {
 public:
  // By default, every client is read-write.
  AccessControl() = default;
  // Makes `owner` read-write, and the machine's other users read-only.
  static AccessControl OwnedBy(uid_t owner);
  // Reads a file with lines of `ROLE TOKEN`. No error quotes its contents.
  static Result<AccessControl> Read(const std::filesystem::path& tokens);

  // Returns the role for a call's authorization header, or nothing unless that is `Bearer` and a
  // known token. Without a file of tokens, every call is read-write.
  std::optional<ClientRole> RoleOf(std::string_view authorization) const;
  // Fails, with the reason, if there is an owner and the connection's peer is not known to be that
  // user. The peer is then read-only, whatever RoleOf says.
  Status CheckOwner(const Address& local, const Address& peer) const;
  bool HasOwner() const { return owner_.has_value(); }

 private:
  Status AddLine(std::string_view line);

  std::map<Digest, ClientRole> roles_;  // By the token's hash.
  std::optional<uid_t> owner_;
};

}  // namespace granary
