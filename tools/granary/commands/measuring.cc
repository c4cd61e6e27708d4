#include "tools/granary/commands/measuring.h"

#include <algorithm>
#include <random>

#include "compiler/tune/farm_measurer.h"
#include "tools/granary/common/daemon.h"
#include "tools/granary/common/programs.h"

namespace granary {

Result<MeasuringHost> MeasuringHost::Start(std::string_view device, const TaskProgram& program,
                                           int jobs) {
  const bool is_gpu = device == kNameGpu;
  if (is_gpu && !program.ptxas) return Fail("--measure gpu needs ptxas, on the PATH or as --ptxas");
  // It is held open, as the task program is, so that an upgrade does not change it.
  std::filesystem::path pinned = InstalledProgram("granary-measure");
  const auto file = std::make_shared<Descriptor>(GRANARY_TRY(PinFile(pinned)));

  const std::string processor = GRANARY_TRY(Runner(pinned).ProcessorName(is_gpu));
  return MeasuringHost{processor, [program, jobs, file, pinned, processor] {
                         std::random_device random;
                         return std::make_unique<MeasuringExecutor>(
                             program.MakePool(std::max(jobs, 1)), BuildIdOf(program), pinned,
                             processor, Format("{:08x}{:08x}", random(), random()));
                       }};
}

}  // namespace granary
