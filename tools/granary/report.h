// What a build did, for a person and as JSON.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "compiler/driver/compile.h"
#include "support/file.h"

namespace granary {

nlohmann::ordered_json Report(const KernelCounts& counts, double seconds);
// Only what that holds under "kernels".
nlohmann::ordered_json Report(const KernelCounts& counts);

// Such as "56 kernels, 27 distinct: 24 from the cache (4 remote), 3 compiled, in 0.21 s".
std::string Summary(const KernelCounts& counts, double seconds);

// Called before anything is compiled, so that a report that cannot be written leaves the outputs
// alone. The report may be inside `output_folder`, which need not exist yet.
Result<PendingFile> StartReport(const std::filesystem::path& report,
                                const std::filesystem::path& output_folder);

}  // namespace granary
