#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "ir/expr/text.h"
#include "ir/loops/loops.h"

namespace granary {
namespace {

bool IsUnrolledOrVector(LoopKind kind) {
  return kind == LoopKind::kUnrolled || kind == LoopKind::kVector;
}

// Code generation repeats a statement for each iteration of the unrolled and vector loops around
// it, so the product of their extents is limited.
constexpr int64_t kMaxCopies = int64_t{1} << 16;

class Verifier {
 public:
  Status Run(const LoopKernel& kernel) {
    for (const std::string& name : kernel.variables)
      GRANARY_TRY(Define(name, {Role::kVariable, DType::kI64}));
    extents_ = kernel.variables;
    for (const Buffer& buffer : kernel.parameters) GRANARY_TRY(Define(buffer, Role::kParameter));
    for (const Buffer& buffer : kernel.results) GRANARY_TRY(Define(buffer, Role::kBuffer));
    return Check(kernel.body);
  }

 private:
  enum class Role : uint8_t { kVariable, kParameter, kBuffer };

  struct Definition {
    Role role;
    DType dtype;
    Memory memory = Memory::kGlobalScratch;
  };

  Status Define(const std::string& name, Definition definition) {
    if (!definitions_.emplace(name, definition).second) return Fail("'{}' is defined twice", name);
    scope_.push_back(name);
    return {};
  }

  Status Define(const Buffer& buffer, Role role, Memory memory = Memory::kGlobalScratch) {
    if (buffer.size.AsInteger().value_or(0) < 0)
      return Fail("'{}' has a negative size", buffer.name);
    if (!IsKnownAtCall(buffer.size))
      return Fail("the size of '{}' is not known before the kernel runs", buffer.name);
    return Define(buffer.name, {role, buffer.dtype, memory});
  }

  bool IsKnownAtCall(const Expr& expr) const {
    std::vector<std::string> mentioned = extents_;
    CollectVariables(expr, mentioned);
    bool reads_data = false;
    Visit(expr, [&](const Expr& part) { reads_data |= part.kind() == ExprKind::kLoad; });
    return !reads_data && mentioned == extents_;
  }

  void LeaveScope(size_t size) {
    for (; scope_.size() > size; scope_.pop_back()) definitions_.erase(scope_.back());
  }

  Status Check(const Expr& expr, DType dtype) {
    if (expr.dtype() != dtype) return Fail("{} is not {}", Print(expr), Name(dtype));
    const bool is_load = expr.kind() == ExprKind::kLoad;
    for (const Expr& operand : expr.operands()) {
      GRANARY_TRY(Check(operand, is_load ? DType::kI64 : operand.dtype()));
    }
    if (!is_load && expr.kind() != ExprKind::kVariable) return {};
    const auto found = definitions_.find(expr.name());
    if (found == definitions_.end() || found->second.dtype != dtype ||
        (found->second.role == Role::kVariable) == is_load ||
        (is_load && expr.operands().size() != 1)) {
      return Fail("{} suits no definition", Print(expr));
    }
    return {};
  }

  Status Check(const Block& block) {
    const size_t outer_scope = scope_.size();
    ++depth_;
    for (const Statement& statement : block) {
      GRANARY_TRY(std::visit([&](const auto& each) { return Check(each); }, statement));
    }
    --depth_;
    LeaveScope(outer_scope);
    return {};
  }

  Status Check(const For& loop) {
    GRANARY_TRY(Check(loop.extent, DType::kI64));
    if ((loop.kind == LoopKind::kParallel || loop.kind == LoopKind::kBlocks) && depth_ != 1) {
      return Fail("the parallel loop over {} is nested", loop.variable);
    }
    if (depth_ == 1) is_launch_ = loop.kind == LoopKind::kBlocks;
    if (loop.kind == LoopKind::kBlocks) GRANARY_TRY(CheckLaunch(loop));
    if (loop.kind == LoopKind::kThreads && !IsInBlock())
      return Fail("the loop over {} is not in one over blocks", loop.variable);
    if (IsUnrolledOrVector(loop.kind) && !loop.extent.AsInteger()) {
      return Fail("the loop over {} needs a constant extent", loop.variable);
    }
    for (const Statement& statement : loop.body) {
      if (loop.kind == LoopKind::kVector && !std::holds_alternative<Let>(statement) &&
          !std::holds_alternative<Store>(statement)) {
        return Fail("the vector loop over {} holds more than lets and stores", loop.variable);
      }
    }
    const int64_t copies =
        IsUnrolledOrVector(loop.kind) ? std::max<int64_t>(loop.extent.value().integer, 1) : 1;
    if (copies > kMaxCopies / copies_)
      return Fail("the loop over {} unrolls to more than {} copies", loop.variable, kMaxCopies);
    const size_t outer_scope = scope_.size();
    GRANARY_TRY(Define(loop.variable, {Role::kVariable, DType::kI64}));
    copies_ *= copies;
    GRANARY_TRY(Check(loop.body));
    copies_ /= copies;
    LeaveScope(outer_scope);
    return {};
  }

  bool IsInBlock() const { return is_launch_ && depth_ == 2; }
  bool IsInThread() const { return is_launch_ && depth_ > 2; }

  static Status CheckLaunch(const For& launch) {
    const For* threads = launch.body.empty() ? nullptr : std::get_if<For>(&launch.body.back());
    const auto allocates = [](const Statement& each) {
      return std::holds_alternative<Allocate>(each);
    };
    if (threads == nullptr || threads->kind != LoopKind::kThreads ||
        !std::ranges::all_of(std::span(launch.body).first(launch.body.size() - 1), allocates)) {
      return Fail("the loop over {} must hold allocations and then threads", launch.variable);
    }
    const int64_t count = threads->extent.AsInteger().value_or(0);
    if (count <= 0 || count > kMaxBlockThreads || count % kWarpSize != 0)
      return Fail("a block cannot have {} threads", Print(threads->extent));
    return {};
  }

  Status Check(const If& branch) {
    if (depth_ == 1) is_launch_ = false;
    GRANARY_TRY(Check(branch.condition, DType::kBool));
    const bool has_versions = depth_ == 1 && (std::ranges::any_of(branch.then, HoldsLaunch) ||
                                              std::ranges::any_of(branch.otherwise, HoldsLaunch));
    if (has_versions && !IsKnownAtCall(branch.condition))
      return Fail("a version's condition is not known before the kernel runs");
    const int depth = std::exchange(depth_, has_versions ? 0 : depth_);
    GRANARY_TRY(Check(branch.then));
    GRANARY_TRY(Check(branch.otherwise));
    depth_ = depth;
    return {};
  }

  Status Check(const Let& let) {
    if (depth_ == 1)
      return Fail("'{}' is in the outermost block, which only shares buffers", let.name);
    GRANARY_TRY(Check(let.value, let.value.dtype()));
    return Define(let.name, {Role::kVariable, let.value.dtype()});
  }

  Status Check(const Allocate& allocate) {
    if ((allocate.memory == Memory::kGlobalScratch) != (depth_ == 1)) {
      return Fail("'{}' must be global exactly if it is in the outermost block",
                  allocate.buffer.name);
    }
    if ((allocate.memory == Memory::kShared) != IsInBlock() ||
        (IsInThread() && allocate.memory != Memory::kRegisters) ||
        (is_launch_ && depth_ > 1 && !allocate.buffer.size.AsInteger())) {
      return Fail("'{}' is neither a block's memory nor a thread's registers, of a constant size",
                  allocate.buffer.name);
    }
    return Define(allocate.buffer, Role::kBuffer, allocate.memory);
  }

  Status Check(const Store& store) {
    const auto found = definitions_.find(store.buffer);
    if (found == definitions_.end() || found->second.role != Role::kBuffer) {
      return Fail("'{}' cannot be written", store.buffer);
    }
    GRANARY_TRY(Check(store.index, DType::kI64));
    return Check(store.value, found->second.dtype);
  }

  Status Check(const Prefetch& prefetch) {
    const auto found = definitions_.find(prefetch.buffer);
    if (found == definitions_.end() || found->second.role == Role::kVariable ||
        found->second.memory != Memory::kGlobalScratch) {
      return Fail("'{}' is no buffer in global memory", prefetch.buffer);
    }
    return Check(prefetch.index, DType::kI64);
  }

  // Returns the memory in which the intrinsic's operand at `position` must lie.
  static Memory MemoryFor(IntrinsicKind kind, size_t position) {
    if (kind == IntrinsicKind::kCopyAsync)
      return position == 0 ? Memory::kShared : Memory::kGlobalScratch;
    return position == 0 || kind == IntrinsicKind::kMultiplyFragments ? Memory::kRegisters
                                                                      : Memory::kShared;
  }

  Status Check(const Intrinsic& intrinsic) {
    if (!IsInThread()) return Fail("{} is not in a loop over threads", Name(intrinsic.kind));
    if (!IsWellFormed(intrinsic)) return Fail("the operands do not suit {}", Name(intrinsic.kind));
    for (size_t i = 0; i < intrinsic.operands.size(); ++i) {
      const Expr& operand = intrinsic.operands[i];
      GRANARY_TRY(Check(operand, operand.dtype()));
      if (i < PlaceCount(intrinsic.kind) &&
          definitions_.at(operand.name()).memory != MemoryFor(intrinsic.kind, i)) {
        return Fail("{} cannot reach '{}'", Name(intrinsic.kind), operand.name());
      }
    }
    return {};
  }

  std::map<std::string, Definition> definitions_;
  std::vector<std::string> extents_;
  std::vector<std::string> scope_;
  int depth_ = 0;
  int64_t copies_ = 1;
  bool is_launch_ = false;  // Whether the current top-level statement is a GPU launch.
};

}  // namespace

Status Verify(const LoopKernel& kernel) { return Verifier().Run(kernel); }

}  // namespace granary
