#include "tools/granary/report.h"

namespace granary {
namespace {

constexpr int kReportVersion = 1;

std::string OfWhichRemote(size_t count) { return count == 0 ? "" : Format(" ({} remote)", count); }

}  // namespace

nlohmann::ordered_json Report(const KernelCounts& counts) {
  return {{"total", counts.total},
          {"unique", counts.unique},
          {"local_hits", counts.local_hits},
          {"remote_hits", counts.remote_hits},
          {"compiled_locally", counts.compiled_locally},
          {"compiled_remotely", counts.compiled_remotely}};
}

nlohmann::ordered_json Report(const KernelCounts& counts, double seconds) {
  return {{"version", kReportVersion},
          {"kernels", Report(counts)},
          {"seconds", seconds},
          {"seconds_saved", counts.seconds_saved}};
}

std::string Summary(const KernelCounts& counts, double seconds) {
  return Format("{} kernels, {} distinct: {} from the cache{}, {} compiled{}, in {:.2f} s",
                counts.total, counts.unique, counts.local_hits + counts.remote_hits,
                OfWhichRemote(counts.remote_hits),
                counts.compiled_locally + counts.compiled_remotely,
                OfWhichRemote(counts.compiled_remotely), seconds);
}

Result<PendingFile> StartReport(const std::filesystem::path& report,
                                const std::filesystem::path& output_folder) {
  std::error_code unreadable;
  const auto resolve = [&](const std::filesystem::path& path) {
    return std::filesystem::absolute(path, unreadable).lexically_normal();
  };
  if (std::filesystem::is_directory(report, unreadable)) {
    return Fail("cannot write {}: it is a folder", report.string());
  }
  // Compiling would make the output folder, and those above it.
  const std::filesystem::path parent = resolve(report).remove_filename();
  if ((resolve(output_folder) / "").native().starts_with(parent.native()))
    GRANARY_TRY(MakeFolder(parent));
  return PendingFile::Create(report);
}

}  // namespace granary
