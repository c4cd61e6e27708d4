#include "tests/cuda/fake/gpu.h"

#include <cstdlib>

namespace granary::fake_cuda {
namespace {

std::string Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

}  // namespace

FakeGpu::FakeGpu()
    : capability(std::stoi(Setting("FAKE_CUDA_CAPABILITY", "100"))),
      memory_bytes(std::stoull(Setting("FAKE_CUDA_MEMORY", "4000000000"))),
      log_(Setting("FAKE_CUDA_LOG", "/dev/null")),
      calls_until_failure_(std::stoll(Setting("FAKE_CUDA_FAIL", "0"))) {}

FakeGpu::~FakeGpu() {
  if (objects_.empty() && memory.allocation_count() == 0 && primary_context.references == 0) return;
  Violation("leaked {} handles, {} allocations and {} contexts", objects_.size(),
            memory.allocation_count(), primary_context.references);
}

bool FakeGpu::Fails(std::string_view call) {
  log_ << call << '\n';
  return --calls_until_failure_ == 0;
}

void FakeGpu::Enqueue(CUstream handle, std::function<void()> work) {
  StreamOf(handle).pending.push_back(std::move(work));
}

}  // namespace granary::fake_cuda
