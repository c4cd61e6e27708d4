// Writes loops by hand, as nested calls that mirror the code they make.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "compiler/schedule/common/inlined_value.h"
#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// A buffer that a CodeScope has allocated. Indexing it gives a load.
struct LocalBuffer {
  std::string name;
  DType dtype;
  Expr offset = 0;  // It is added to every index.

  Expr operator[](const Expr& index) const {
    return Expr::Load(name, dtype, {offset == 0 ? index : offset + index});
  }
};

// A block that is being written, and the ranges that hold at its end. Each call appends to it. As
// the loop IR allows no shadowing, a name must differ from those of the enclosing scopes.
class CodeScope {
 public:
  using Body = std::function<void(CodeScope& inside)>;
  using LoopBody = std::function<void(CodeScope& inside, const Expr& counter)>;
  using Term = std::function<Expr(CodeScope& inside, const Expr& counter)>;

  explicit CodeScope(Ranges ranges = {}) : ranges(std::move(ranges)) {}

  // These define a variable, and return it. An index is simplified first, and may need none.
  Expr Index(const std::string& name, const Expr& index);
  Expr Define(const std::string& name, const Expr& value);
  // Does the same for each of several indices, so that their divisions are done once.
  Bindings Indices(const std::string& prefix, Bindings indices);
  // Clamps `value` to [0, most]. The result counts as an index even if `value` is data, so that the
  // simplifier can work on the positions that are computed from it.
  Expr Clamped(const std::string& name, const Expr& value, const Expr& most);
  // Appends the lets of `inlined`, with `prefix` before their names, and returns its value.
  Expr Inline(const std::string& prefix, const InlinedValue& inlined);

  LocalBuffer Allocate(Memory memory, const std::string& name, DType dtype, const Expr& size);
  // Allocates one register that holds `initial`, and returns a load of it.
  Expr Register(const std::string& name, const Expr& initial);
  void Set(const Expr& place, const Expr& value);

  void If(const Expr& condition, const Body& then);
  void Loop(LoopKind kind, const std::string& counter, const Expr& extent, const LoopBody& body);
  // Runs `body` for each index below `extent`, `lanes` at a time for as long as that many are left.
  // The body may only define and set values. Such loops cannot be nested.
  void Vectors(int64_t lanes, const Expr& extent, const LoopBody& body);
  // Returns the sum or the maximum of `term` over such a loop. The maximum ignores NaN.
  Expr Fold(const std::string& name, ExprKind combiner, DType dtype, int64_t lanes,
            const Expr& extent, const Term& term);

  Block code;
  Ranges ranges;
};

}  // namespace granary
