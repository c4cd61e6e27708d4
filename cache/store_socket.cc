#include "cache/store_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "support/format.h"

namespace granary {

StoreSocket::StoreSocket(const std::filesystem::path& folder)
    : folder_(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

std::string StoreSocket::Path() const { return Format("/proc/self/fd/{}/socket", *folder_); }

bool StoreSocket::IsListening() const {
  if (!folder_) return false;
  sockaddr_un address{.sun_family = AF_UNIX};
  Path().copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // A server that is hung, or that is not open to this user, holds the store all the same.
  return connect(*probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
         errno == EAGAIN || errno == EACCES;
}

}  // namespace granary
