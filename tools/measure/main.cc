// Answers each encoded Race with its RaceResult, as ServeTasks describes.

#include <memory>

#include "compiler/tune/measure/comparison.h"
#include "executor/task_main.h"
#include "tools/measure/kernel_benchmark.h"

namespace granary {
namespace {

// What the next race may want again.
struct Venue {
  std::unique_ptr<Processor> processor;
  std::unique_ptr<Track> track;

  Result<std::string> Run(std::string_view request) {
    const Race race = GRANARY_TRY(DecodeRace(request));
    if (!track || !track->Suits(race)) {
      track.reset();
      if (!processor || processor->IsGpu() != race.workload.is_on_gpu)
        processor = GRANARY_TRY(Processor::Open(race.workload.is_on_gpu));
      track = GRANARY_TRY(Track::Prepare(race, *processor));
    }
    return Encode(
        RaceResult{GRANARY_TRY(track->Run(race.candidate, race.length)), processor->name()});
  }
};

}  // namespace
}  // namespace granary

int main(int argc, char** argv) {
  granary::Venue venue;
  return granary::ServeTasks(argc, argv,
                             [&](std::string_view request) { return venue.Run(request); });
}
