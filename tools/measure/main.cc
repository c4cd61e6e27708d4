// `granary-measure` answers each encoded Comparison with a ComparisonResult, over the protocol of
// ServeTasks.

#include <memory>

#include "compiler/tune/measure/comparison.h"
#include "executor/task_main.h"
#include "tools/measure/kernel_benchmark.h"

namespace granary {
namespace {

// Keeps the processor and the last benchmark, since consecutive requests are usually for one
// kernel.
struct BenchmarkServer {
  std::unique_ptr<Processor> processor;
  std::unique_ptr<KernelBenchmark> benchmark;

  Result<std::string> Run(std::string_view request) {
    if (request == kNameCpu || request == kNameGpu)
      return GRANARY_TRY(Processor::Open(request == kNameGpu))->name();
    const Comparison comparison = GRANARY_TRY(DecodeComparison(request));
    if (!benchmark || !benchmark->Matches(comparison)) {
      benchmark.reset();
      if (!processor || processor->IsGpu() != comparison.workload.is_on_gpu)
        processor = GRANARY_TRY(Processor::Open(comparison.workload.is_on_gpu));
      benchmark = GRANARY_TRY(KernelBenchmark::Prepare(comparison, *processor));
    }
    return Encode(
        ComparisonResult{GRANARY_TRY(benchmark->Run(comparison.candidate, comparison.length))});
  }
};

}  // namespace
}  // namespace granary

int main(int argc, char** argv) {
  granary::BenchmarkServer server;
  return granary::ServeTasks(argc, argv,
                             [&](std::string_view request) { return server.Run(request); });
}
