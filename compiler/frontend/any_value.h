// A model may hold sequences of tensors, and values that may be absent. The graph IR has only
// tensors, so these exist only while a graph is built, as bundles of tensors. sequence.h has the
// operations on sequences, and layout.h takes such values through branches and loops.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "compiler/frontend/graph_builder.h"

namespace granary::frontend {

// It has nullopt for each extent that is not the same in all the tensors that it describes.
using PartialShape = std::vector<std::optional<Expr>>;

// Any number of tensors of one type and rank, whose number and extents may be run-time data.
struct PackedTensors {
  Value elements;  // A vector with the elements of each tensor in turn.
  Value shapes;    // i64 [tensors, rank]
  PartialShape common;
};

// Stands for the tensors that a loop's earlier iterations appended to a sequence. They cannot be
// read, so the loop need not carry them. `owner` tells one such sequence from another.
struct EarlierTensors {
  const void* owner;
};

// The tensors of `head`, if there is one, followed by those of `tail`. So a sequence that is built
// and read at known positions is only a list, and costs nothing at run time.
struct Sequence {
  std::variant<std::monostate, PackedTensors, EarlierTensors> head;
  Values tail;
};

struct AnyValue {
  std::variant<std::monostate, Value, Sequence> content;  // An absent value holds std::monostate.
  std::optional<Value> is_present;                        // A bool scalar, if only a run can tell.
};

using AnyValues = std::vector<AnyValue>;

// These return what `value` holds. They fail if that is of another kind, or known to be absent.
// Otherwise the run fails if it is absent.
Result<Value> AsTensor(const AnyValue& value);
Result<Sequence> AsSequence(const AnyValue& value);

Result<Values> AsTensors(const Result<AnyValues>& values);
AnyValues AsAny(const Values& tensors);

}  // namespace granary::frontend
