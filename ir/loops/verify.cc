#include <map>

#include "ir/expr/text.h"
#include "ir/loops/loops.h"

namespace granary {
namespace {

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
  };

  Status Define(const std::string& name, Definition definition) {
    if (!definitions_.emplace(name, definition).second) return Fail("'{}' is defined twice", name);
    scope_.push_back(name);
    return {};
  }

  Status Define(const Buffer& buffer, Role role) {
    if (buffer.size.AsInteger().value_or(0) < 0)
      return Fail("'{}' has a negative size", buffer.name);
    std::vector<std::string> mentioned = extents_;
    CollectVariables(buffer.size, mentioned);
    bool reads_data = false;
    Visit(buffer.size, [&](const Expr& part) { reads_data |= part.kind() == ExprKind::kLoad; });
    if (reads_data || mentioned != extents_) {
      return Fail("the size of '{}' is not known before the kernel runs", buffer.name);
    }
    return Define(buffer.name, {role, buffer.dtype});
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
    if (loop.kind == LoopKind::kParallel && depth_ != 1) {
      return Fail("the parallel loop over {} is nested", loop.variable);
    }
    if (loop.kind >= LoopKind::kUnrolled && !loop.extent.AsInteger()) {
      return Fail("the loop over {} needs a constant extent", loop.variable);
    }
    for (const Statement& statement : loop.body) {
      if (loop.kind == LoopKind::kVector && !std::holds_alternative<Let>(statement) &&
          !std::holds_alternative<Store>(statement)) {
        return Fail("the vector loop over {} holds more than lets and stores", loop.variable);
      }
    }
    const size_t outer_scope = scope_.size();
    GRANARY_TRY(Define(loop.variable, {Role::kVariable, DType::kI64}));
    GRANARY_TRY(Check(loop.body));
    LeaveScope(outer_scope);
    return {};
  }

  Status Check(const If& branch) {
    GRANARY_TRY(Check(branch.condition, DType::kBool));
    GRANARY_TRY(Check(branch.then));
    return Check(branch.otherwise);
  }

  Status Check(const Let& let) {
    if (depth_ == 1)
      return Fail("'{}' is in the outermost block, which only shares buffers", let.name);
    GRANARY_TRY(Check(let.value, let.value.dtype()));
    return Define(let.name, {Role::kVariable, let.value.dtype()});
  }

  Status Check(const Allocate& allocate) {
    if ((allocate.memory == Memory::kShared) != (depth_ == 1)) {
      return Fail("'{}' must be shared exactly if it is in the outermost block",
                  allocate.buffer.name);
    }
    return Define(allocate.buffer, Role::kBuffer);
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
    if (found == definitions_.end() || found->second.role != Role::kParameter) {
      return Fail("'{}' is no parameter", prefetch.buffer);
    }
    return Check(prefetch.index, DType::kI64);
  }

  std::map<std::string, Definition> definitions_;
  std::vector<std::string> extents_;
  std::vector<std::string> scope_;
  int depth_ = 0;
};

}  // namespace

Status Verify(const LoopKernel& kernel) { return Verifier().Run(kernel); }

}  // namespace granary
