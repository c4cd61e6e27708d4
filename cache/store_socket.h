// The socket in a store's folder, on which a server that holds the store answers other processes.
#pragma once

#include <filesystem>
#include <string>

#include "support/descriptor.h"

namespace granary {

class StoreSocket {
 public:
  // The folder must exist by now, or the socket is never found.
  explicit StoreSocket(const std::filesystem::path& folder);

  // Fits in a socket address however long the folder's path is. It is good in this process, for as
  // long as this object lives.
  std::string Path() const;

  // False for the file that a killed server leaves behind.
  bool IsListening() const;

 private:
  Descriptor folder_;
};

}  // namespace granary
