// Parses the subset of PTX that LLVM prints for Granary's kernels.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace granary::fake_cuda {

// The state spaces lie apart from one another and below the GPU's memory, so that a generic address
// needs no conversion.
constexpr uint64_t kSpaceBytes = 1 << 20;
constexpr uint64_t kSharedStart = 1 * kSpaceBytes;
constexpr uint64_t kLocalStart = 2 * kSpaceBytes;
constexpr uint64_t kParametersStart = 3 * kSpaceBytes;
constexpr uint64_t kTablesStart = 4 * kSpaceBytes;

// An index into a thread's values, which hold its registers, constants and labels alike.
using Slot = uint32_t;
enum : Slot { kTrueSlot, kThreadSlot, kBlockSlot, kFixedSlots };

struct PtxInstruction {
  std::string text;
  std::vector<std::string> words;  // "ld.global.f32" has three.
  Slot guard = kTrueSlot;
  bool is_guard_negated = false;
  std::vector<Slot> operands;  // A vector gives one for each element, and an address gives two.
  size_t first_operand_size = 0;

  bool Has(std::string_view word) const;
};

struct PtxEntry {
  size_t parameter_count = 0;  // Of 8 bytes each.
  uint64_t required_threads = 0;
  size_t local_bytes = 0;
  std::string tables;  // The module's own variables.
  std::vector<uint64_t> initial_values = {1, 0, 0};
  std::vector<PtxInstruction> instructions;
};

struct PtxModule {
  int capability = 0;  // As in sm_80.
  std::map<std::string, PtxEntry> entries;
};

PtxModule ParsePtx(std::string_view text);

}  // namespace granary::fake_cuda
