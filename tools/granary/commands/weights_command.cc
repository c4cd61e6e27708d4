#include "tools/granary/commands/weights_command.h"

#include <string_view>

#include "compiler/weights/weights_file.h"
#include "tools/granary/common/console.h"

namespace granary {

Status RunWeightsVerify(const WeightsOptions& options) {
  size_t failed = 0;
  for (const std::filesystem::path& file : options.files) {
    const Result<bool> has_checksum = VerifyWeightsFile(file);
    if (has_checksum) {
      const std::string_view verdict =
          *has_checksum ? "ok" : "its size is right, and format 1 holds no checksum";
      GRANARY_TRY(PrintResult(Format("{}: {}\n", file.string(), verdict)));
    } else if (options.files.size() == 1) {
      return std::unexpected(has_checksum.error());
    } else {
      PrintError(has_checksum.error().message);
      ++failed;
    }
  }
  if (failed > 0) return Fail("{} of {} files failed", failed, options.files.size());
  return {};
}

}  // namespace granary
