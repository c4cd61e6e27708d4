// Builds loops and branches whose bodies are given as C++ functions. Each function is called once,
// at compile time, to add the body's nodes. It may use any value from an enclosing scope, but only
// the values that it returns may be used outside it. These take only tensors: see layout.h for the
// rest.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/frontend/any_value.h"
#include "compiler/frontend/graph_builder.h"
#include "support/error.h"

namespace granary::frontend {

// `iteration` is an i64 scalar that counts from 0.
using LoopBody = std::function<Result<Values>(const Value& iteration, const Values& carried)>;

// Builds a loop of `count` iterations. `body` returns the next carried values, which must keep
// their types and shapes, followed by any values to stack. The result is the final carried values,
// followed by each stacked value with a new first axis of extent `count`.
Result<Values> Scan(GraphBuilder& builder, const Expr& count, const Values& carried,
                    const LoopBody& body);

// Returns the slice of `x` along `axis` that an iteration reads. Unlike a gather, it takes an axis
// that is known to be empty, whose loop never runs.
Result<Value> AtIteration(const Result<Value>& x, const Value& iteration, int64_t axis = 0);

// Builds a loop like Scan's that runs while a condition, of one bool element, holds. `body` returns
// the next condition before its other values. `limit`, an i64 scalar, bounds the number of
// iterations. The first extent of each stacked result is a new variable, unless the condition is
// known to stay true. In that case the loop needs a `limit`, or this fails. If `shapes` is given,
// each carried value may change its extent wherever its entry there has none.
Result<Values> While(const Value& condition, const Values& carried, const LoopBody& body,
                     const std::optional<Value>& limit = std::nullopt,
                     const std::vector<PartialShape>& shapes = {});

// Returns the truth of a condition, of one bool element, if it is known at compile time.
Result<std::optional<bool>> KnownTruth(const Value& condition);

// Makes the run fail unless `condition` is `truth`. The message then gives `reason`.
Status RequireCondition(const Value& condition, bool truth, std::string_view reason);

// One side of a conditional, whose nodes GraphBuilder::BuildBody has added.
struct Branch {
  BodyNodes nodes;
  Values results;
};

// Adds a conditional, which takes the first branch if `condition` holds. The branches must return
// values of equal types and ranks, and an extent in which they differ becomes a new variable.
Result<Values> If(const Value& condition, std::array<Branch, 2> branches);

}  // namespace granary::frontend
