// A measuring worker that measures each round only once, so that a few cores can stand in for many
// machines. It answers a kernel's nth round with the nth answer that FOLDER holds for that kernel,
// after sleeping for as long as that took. Any other it measures, and adds to the folder. A
// search's candidates depend on the order in which rounds end, so a replayed speed may be
// another's.
//
// Usage: replaying_worker LIBEXEC FOLDER WORKERS --server URL
//
// It joins as WORKERS sessions, each of which offers the processor `replayed`.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "compiler/tune/farm_measurer.h"
#include "remote/worker/worker.h"
#include "support/fields.h"
#include "support/file.h"
#include "support/interrupt.h"
#include "support/user_file.h"
#include "tools/task/build_id.h"

namespace granary {
namespace {

constexpr const char* kProcessor = "replayed";

// Names a round by its kernel, and by how many rounds of that the sessions have had.
std::string NextNameFor(const TunableKernel& kernel) {
  static std::mutex mutex;
  static std::map<std::string, int> counts;
  const std::string hash = Sha256(Encode(Round{kernel}, kProcessor)).Hex();
  const std::lock_guard lock(mutex);
  return Format("{}-{}", hash, counts[hash]++);
}

class ReplayingExecutor final : public Executor {
 public:
  ReplayingExecutor(const TaskProgram& program, std::filesystem::path folder)
      : folder_(std::move(folder)),
        name_(Format("{}", static_cast<void*>(this))),
        measuring_(program.MakePool(2), program.digest.digest.Hex(),
                   program.path.parent_path() / "granary-measure", kProcessor, name_) {}

  size_t Width() const override { return 1; }

  Result<TaskOutput> Run(std::string_view request, const std::stop_token& stop) override {
    if (!IsRound(request)) return measuring_.Run(request, stop);
    Round round = GRANARY_TRY(DecodeRound(request, kProcessor));
    const std::filesystem::path file = folder_ / NextNameFor(round.kernel);
    if (const Result<std::string> recorded = ReadUserText(file)) {
      // The round that exhausts a space may be shorter than it was.
      const size_t count = round.candidates.size();
      round.candidates.resize(kMaxRoundCandidates);
      RoundResult result = GRANARY_TRY(DecodeRoundResult(*recorded, round));
      result.speeds.resize(std::min(result.speeds.size(), count));
      if (result.winner >= count) result.winner.reset();
      result.worker = name_;
      SleepUnlessStopped(result.length, stop);
      return TaskOutput{Encode(result)};
    }
    TaskOutput output = GRANARY_TRY(measuring_.Run(request, stop));
    GRANARY_TRY(WriteFile(file, output.bytes));
    return output;
  }

 private:
  std::filesystem::path folder_;
  std::string name_;
  MeasuringExecutor measuring_;
};

void Log(std::string_view line) { std::fputs(Format("{}\n", line).c_str(), stderr); }

Status Main(std::span<char*> arguments) {
  GRANARY_CHECK(arguments.size() == 6);
  const TaskProgram program{
      {std::filesystem::path(arguments[1]) / "granary-task", TaskProgramDigest()}};
  const WorkerOptions options{.url = arguments[5],
                              .platform = {{std::string(kProcessorProperty), kProcessor}},
                              .jobs = static_cast<int>(GRANARY_TRY(DecodeInteger(arguments[3])))};
  const WorkerHost host{
      .program = program,
      .make_executor = [&] { return std::make_unique<ReplayingExecutor>(program, arguments[2]); },
      .on_joined = [] { Log("Joined"); },
      .warn = Log};
  return Work(options, host, {});
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) {
  const granary::Status status = granary::Main({argv, argv + argc});
  if (!status) granary::Log(status.error().message);
  return status ? EXIT_SUCCESS : EXIT_FAILURE;
}
