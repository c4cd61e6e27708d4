#include "cache/use_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "support/descriptor.h"
#include "support/file.h"

namespace granary {

uint64_t AppendUses(const std::filesystem::path& log, std::span<const Digest> keys) {
  if (keys.empty()) return 0;
  const Descriptor file(
      open(log.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file || write(*file, keys.data(), keys.size_bytes()) < 0) return 0;
  return std::max<off_t>(lseek(*file, 0, SEEK_CUR), 0) / sizeof(Digest);
}

std::vector<Digest> TakeUses(const std::filesystem::path& log) {
  const SharedBytes bytes = MapFile(log).value_or(SharedBytes{});
  std::vector<Digest> keys(bytes.view.size() / sizeof(Digest));
  bytes.view.copy(reinterpret_cast<char*>(keys.data()), keys.size() * sizeof(Digest));
  unlink(log.c_str());
  return keys;
}

}  // namespace granary
