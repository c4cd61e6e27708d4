#include "support/memory_file.h"

#include <sys/mman.h>

namespace granary {

Result<Descriptor> MakeMemoryFile(std::string_view bytes) {
  Descriptor file(memfd_create("granary", MFD_CLOEXEC));
  if (!file) return Fail("cannot make a file in memory: {}", LastSystemError());
  while (!bytes.empty()) {
    const ssize_t written = write(*file, bytes.data(), bytes.size());
    if (written < 0) return Fail("cannot write a file in memory: {}", LastSystemError());
    bytes.remove_prefix(written);
  }
  return file;
}

}  // namespace granary
