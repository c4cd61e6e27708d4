#include "support/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace granary {

Result<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  std::string path = (std::filesystem::temp_directory_path(error) / "granary-XXXXXX").string();
  if (!error && mkdtemp(path.data()) == nullptr) error.assign(errno, std::generic_category());
  if (error) return Fail("cannot make a temporary folder: {}", error.message());
  return TemporaryFolder(path);
}

TemporaryFolder::~TemporaryFolder() {
  if (std::error_code ignored; !path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace granary
