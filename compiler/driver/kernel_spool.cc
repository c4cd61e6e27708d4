#include "compiler/driver/kernel_spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "support/file.h"

namespace granary {

Result<KernelSpool> KernelSpool::Create(const std::filesystem::path& folder) {
  GRANARY_TRY(MakeFolder(folder));
  std::string path = folder / ".kernels.XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file || unlink(path.c_str()) != 0)
    return Fail("cannot write in {}: {}", folder.string(), LastSystemError());
  return KernelSpool(folder, std::move(file));
}

KernelSpool::KernelSpool(std::filesystem::path folder, Descriptor file)
    : folder_(std::move(folder)), file_(std::move(file)) {}

Status KernelSpool::Add(const Digest& key, const Outcome& kernel) {
  const Entry entry{end_, kernel.result.size(), kernel.source, kernel.seconds, kernel.runs};
  for (std::string_view rest = kernel.result; !rest.empty();) {
    const ssize_t written = pwrite(*file_, rest.data(), rest.size(), end_);
    if (written < 0) return Fail("cannot write in {}: {}", folder_.string(), LastSystemError());
    rest.remove_prefix(written);
    end_ += written;
  }
  index_.emplace(key, entry);
  return {};
}

Result<Outcome> KernelSpool::Take(const Digest& key) {
  Entry& entry = index_.at(key);
  std::string code(entry.size, '\0');
  if (pread(*file_, code.data(), code.size(), entry.offset) != std::ssize(code))
    return Fail("cannot read a kernel back from {}: {}", folder_.string(), LastSystemError());
  return Outcome{std::move(code), std::exchange(entry.source, Source::kLocalHit), entry.seconds,
                 std::exchange(entry.runs, {})};
}

}  // namespace granary
