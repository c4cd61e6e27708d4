// Builds loops and branches whose bodies are given as C++ functions. Each function is called once,
// at compile time, to add the body's nodes. It may use any value from an enclosing scope, but only
// the values that it returns may be used outside it.
#pragma once

#include <functional>
#include <optional>

#include "compiler/frontend/graph_builder.h"
#include "support/error.h"

namespace granary::frontend {

// `iteration` is an i64 scalar that counts from 0.
using LoopBody = std::function<Result<Values>(const Value& iteration, const Values& carried)>;
using Branch = std::function<Result<Values>()>;

// Builds a loop of `count` iterations. `body` returns the next carried values, which must keep
// their types and shapes, followed by any values to stack. The result is the final carried values,
// followed by each stacked value with a new first axis of extent `count`.
Result<Values> Scan(GraphBuilder& builder, const Expr& count, const Values& carried,
                    const LoopBody& body);

// Builds a loop like Scan's that runs while a condition, of one bool element, holds. `body` returns
// the next condition before its other values. `limit`, an i64 scalar, bounds the number of
// iterations. The first extent of each stacked result is a new variable, unless the condition is
// known to stay true. In that case the loop needs a `limit`, or this fails.
Result<Values> While(const Value& condition, const Values& carried, const LoopBody& body,
                     const std::optional<Value>& limit = std::nullopt);

// Builds a conditional. The branches must return values of equal types and ranks, and an extent in
// which they differ becomes a new variable. If the condition is known at compile time, only the
// chosen branch is built, inline.
Result<Values> If(const Value& condition, const Branch& then, const Branch& otherwise);

}  // namespace granary::frontend
