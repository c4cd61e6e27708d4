#include "tests/cuda/fake/simulator.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "tests/cuda/fake/operations.h"
#include "tests/cuda/fake/violation.h"
#include "tests/cuda/fake/warp_instructions.h"

namespace granary::fake_cuda {
namespace {

enum class Kind : uint8_t {
  kCompute,
  kLoad,
  kStore,
  kPack,
  kUnpack,
  kBranch,
  kCopyAsync,
  kCommitCopies,
  kAwaitCopies,
  kUnknown,
  kWarp,
  kBarrier,
  kReturn,
};

// Returns whether a thread stops at the instruction to wait for the rest of its warp or block.
bool WaitsForOthers(Kind kind) {
  return kind == Kind::kWarp || kind == Kind::kBarrier || kind == Kind::kReturn;
}

bool MovesElements(Kind kind) {
  return kind == Kind::kLoad || kind == Kind::kStore || kind == Kind::kPack ||
         kind == Kind::kUnpack;
}

enum class StateSpace : uint8_t { kGeneric, kShared, kLocal, kParameters, kGlobal };

struct Decoded {
  Kind kind;
  StateSpace space = StateSpace::kGeneric;
  bool is_signed = false;
  int element_bits = 0;
  std::array<Slot, 5> slots{};  // A copy of the first operands, for speed.
  PtxOperation operation;
  const PtxInstruction* source;
};

Kind KindOf(const PtxInstruction& instruction) {
  const std::string& name = instruction.words[0];
  if (name == "ld") return Kind::kLoad;
  if (name == "st") return Kind::kStore;
  if (name == "bra") return Kind::kBranch;
  if (name == "ret") return Kind::kReturn;
  if (name == "bar") return Kind::kBarrier;
  if (name == "shfl" || name == "ldmatrix" || name == "mma") return Kind::kWarp;
  if (instruction.Has("commit_group")) return Kind::kCommitCopies;
  if (instruction.Has("wait_group")) return Kind::kAwaitCopies;
  if (name == "cp") return Kind::kCopyAsync;
  if (name != "mov" || instruction.operands.size() == 2) return Kind::kCompute;
  return instruction.first_operand_size == 1 ? Kind::kPack : Kind::kUnpack;
}

Decoded Decode(const PtxInstruction& instruction) {
  Decoded decoded{.kind = KindOf(instruction), .source = &instruction};
  std::copy_n(instruction.operands.begin(),
              std::min(instruction.operands.size(), decoded.slots.size()), decoded.slots.begin());
  if (decoded.kind == Kind::kCompute) {
    decoded.operation = OperationOf(instruction);
    if (!decoded.operation) decoded.kind = Kind::kUnknown;
  } else if (MovesElements(decoded.kind)) {
    decoded.element_bits = BitWidthOf(instruction.words.back());
    decoded.is_signed = instruction.words.back().starts_with('s');
  }
  if (instruction.Has("shared")) decoded.space = StateSpace::kShared;
  if (instruction.Has("local")) decoded.space = StateSpace::kLocal;
  if (instruction.Has("param")) decoded.space = StateSpace::kParameters;
  if (instruction.Has("global") || instruction.Has("const")) decoded.space = StateSpace::kGlobal;
  return decoded;
}

// A cp.async in flight. Its bytes arrive only when its thread waits for its group.
struct AsyncCopy {
  char* into;
  const char* from;
  size_t bytes;
  size_t read_bytes;
  size_t group;
};

struct GpuThread {
  size_t position = 0;
  std::vector<uint64_t> values;
  std::string local;
  std::vector<AsyncCopy> copies;
  size_t committed_groups = 0;
};

class Simulator {
 public:
  Simulator(const PtxEntry& entry, const Grid& grid, DeviceMemory& memory)
      : entry_(entry),
        memory_(memory),
        parameters_(reinterpret_cast<const char*>(grid.parameters.data()),
                    grid.parameters.size() * sizeof(uint64_t)),
        tables_(entry.tables),
        shared_(grid.shared_bytes, 0),
        threads_(grid.threads, {.values = entry.initial_values}) {
    for (const PtxInstruction& instruction : entry.instructions)
      code_.push_back(Decode(instruction));
  }

  void RunBlock(uint64_t block) {
    std::ranges::fill(shared_, '\xff');
    for (size_t i = 0; i < threads_.size(); ++i) {
      GpuThread& thread = threads_[i];
      thread.position = 0;
      thread.values[kThreadSlot] = i;
      thread.values[kBlockSlot] = block;
      thread.local.assign(entry_.local_bytes, '\xff');
      thread.copies.clear();
    }
    do {
      for (size_t first = 0; first < threads_.size(); first += kLanes)
        RunWarp(
            std::span(threads_).subspan(first, std::min<size_t>(kLanes, threads_.size() - first)));
    } while (PassTogether(threads_).kind != Kind::kReturn);
  }

 private:
  // Runs the warp until it reaches a barrier or returns.
  void RunWarp(std::span<GpuThread> warp) {
    while (true) {
      for (GpuThread& thread : warp) RunThread(thread);
      if (code_[warp[0].position].kind != Kind::kWarp) return;
      const Decoded& decoded = PassTogether(warp);
      const PtxInstruction& instruction = *decoded.source;
      if (warp.size() != kLanes) Violation("part of a warp runs {}", instruction.text);
      WarpValues lanes;
      for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] = warp[lane].values.data();
      if (instruction.words[0] == "shfl") {
        ShuffleLanes(instruction, lanes);
      } else if (instruction.words[0] == "mma") {
        MultiplyMatrices(instruction, lanes);
      } else {
        LoadMatrices(instruction, lanes, [&](uint64_t address) {
          return Resolve(warp[0], decoded, StateSpace::kShared, address, 16);
        });
      }
    }
  }

  // Moves the threads past the instruction at which they wait, which must be the same for all.
  const Decoded& PassTogether(std::span<GpuThread> threads) {
    const Decoded& first = code_[threads[0].position];
    for (GpuThread& thread : threads) {
      const Decoded& own = code_[thread.position++];
      if (&own != &first && (own.kind != Kind::kReturn || first.kind != Kind::kReturn))
        Violation("threads wait at both {} and {}", first.source->text, own.source->text);
    }
    return first;
  }

  void RunThread(GpuThread& thread) {
    uint64_t* values = thread.values.data();
    while (true) {
      const Decoded& decoded = code_[thread.position++];
      const auto& slots = decoded.slots;
      if ((values[decoded.source->guard] != 0) == decoded.source->is_guard_negated) continue;
      if (decoded.kind == Kind::kCompute) {
        values[slots[0]] = decoded.operation(values[slots[1]], values[slots[2]], values[slots[3]],
                                             values[slots[4]]);
      } else if (!WaitsForOthers(decoded.kind)) {
        Execute(thread, decoded);
      } else {
        --thread.position;
        return;
      }
    }
  }

  void Execute(GpuThread& thread, const Decoded& decoded) {
    const std::vector<Slot>& slots = decoded.source->operands;
    const auto operand = [&](size_t i) -> uint64_t& { return thread.values[slots[i]]; };
    const size_t size = decoded.element_bits / 8;
    switch (decoded.kind) {
      case Kind::kLoad: {
        const size_t count = slots.size() - 2;
        const char* from = Resolve(thread, decoded, decoded.space,
                                   operand(count) + operand(count + 1), count * size);
        for (size_t i = 0; i < count; ++i, from += size) {
          operand(i) = decoded.is_signed && (from[size - 1] & 0x80) != 0 ? ~uint64_t{0} : 0;
          std::memcpy(&operand(i), from, size);
        }
        return;
      }
      case Kind::kStore: {
        const size_t count = slots.size() - 2;
        char* into = Resolve(thread, decoded, decoded.space, operand(0) + operand(1), count * size);
        for (size_t i = 0; i < count; ++i) std::memcpy(into + (i * size), &operand(2 + i), size);
        return;
      }
      case Kind::kPack:
      case Kind::kUnpack: {
        const size_t count = slots.size() - 1;
        const size_t width = decoded.element_bits / count;
        const uint64_t mask = (uint64_t{1} << width) - 1;
        uint64_t whole = decoded.kind == Kind::kPack ? 0 : operand(count);
        for (size_t i = 0; i < count; ++i) {
          if (decoded.kind == Kind::kPack) {
            whole |= (operand(1 + i) & mask) << (i * width);
          } else {
            operand(i) = (whole >> (i * width)) & mask;
          }
        }
        if (decoded.kind == Kind::kPack) operand(0) = whole;
        return;
      }
      case Kind::kBranch:
        thread.position = operand(0);
        return;
      case Kind::kCopyAsync: {
        const size_t bytes = operand(4);
        const size_t read_bytes = slots.size() > 5 ? FromBits<uint32_t>(operand(5)) : bytes;
        const uint64_t from = operand(2) + operand(3);
        if (from % bytes != 0) Violation("{:#x} is misaligned for {}", from, decoded.source->text);
        thread.copies.push_back(
            {Resolve(thread, decoded, StateSpace::kShared, operand(0) + operand(1), bytes),
             read_bytes == 0 ? nullptr : Resolve(thread, decoded, StateSpace::kGlobal, from, bytes),
             bytes, read_bytes, thread.committed_groups});
        std::fill_n(thread.copies.back().into, bytes, '\xff');
        return;
      }
      case Kind::kCommitCopies:
        ++thread.committed_groups;
        return;
      case Kind::kAwaitCopies:
        std::erase_if(thread.copies, [&](const AsyncCopy& copy) {
          if (copy.group + operand(0) >= thread.committed_groups) return false;
          std::fill(std::copy_n(copy.from, copy.read_bytes, copy.into), copy.into + copy.bytes, 0);
          return true;
        });
        return;
      default:
        Violation("not modelled: {}", decoded.source->text);
    }
  }

  // Returns the storage behind an access, after checking its bounds and alignment.
  char* Resolve(GpuThread& thread, const Decoded& decoded, StateSpace space, uint64_t address,
                size_t bytes) {
    const auto within = [&](StateSpace own, uint64_t start, std::string& memory) -> char* {
      if (space != own && space != StateSpace::kGeneric) return nullptr;
      return address >= start && address - start + bytes <= memory.size()
                 ? memory.data() + (address - start)
                 : nullptr;
    };
    char* found = within(StateSpace::kShared, kSharedStart, shared_);
    if (found == nullptr) found = within(StateSpace::kParameters, kParametersStart, parameters_);
    if (found == nullptr) found = within(StateSpace::kLocal, kLocalStart, thread.local);
    if (found == nullptr) found = within(StateSpace::kGlobal, kTablesStart, tables_);
    if (found == nullptr && (space == StateSpace::kGlobal || space == StateSpace::kGeneric))
      found = memory_.Find(address, bytes);
    if (found == nullptr) Violation("{:#x} is out of reach of {}", address, decoded.source->text);
    if ((address & (bytes - 1)) != 0)
      Violation("{:#x} is misaligned for {}", address, decoded.source->text);
    return found;
  }

  const PtxEntry& entry_;
  DeviceMemory& memory_;
  std::string parameters_;
  std::string tables_;
  std::string shared_;
  std::vector<GpuThread> threads_;
  std::vector<Decoded> code_;
};

}  // namespace

void Simulate(const PtxEntry& entry, const Grid& grid, DeviceMemory& memory) {
  Simulator simulator(entry, grid, memory);
  for (uint64_t block = 0; block < grid.blocks; ++block) simulator.RunBlock(block);
}

}  // namespace granary::fake_cuda
