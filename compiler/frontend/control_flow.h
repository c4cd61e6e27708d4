// Loops and branches whose bodies are C++ functions. Each is called once, to spell the body, and
// may use any value from outside. Only what it returns may be used afterwards.
#pragma once

#include <functional>
#include <optional>

#include "compiler/frontend/graph_builder.h"
#include "support/error.h"

namespace granary::onnx_import {

// `iteration` is an i64 scalar that counts from 0.
using LoopBody = std::function<Result<Values>(const Value& iteration, const Values& carried)>;
using Branch = std::function<Result<Values>()>;

// `body` returns the next carried values, which must keep their types and shapes, and then any
// values to stack. The result is the last carried values, and then each stacked one with a new
// first axis of extent `count`.
Result<Values> Scan(GraphBuilder& builder, const Expr& count, const Values& carried,
                    const LoopBody& body);

// A scan that runs while a condition, of one bool element, holds. `body` returns the next condition
// before its other values. The first axis of each stacked result is a new variable. `limit`, an i64
// scalar, bounds the number of iterations.
Result<Values> While(const Value& condition, const Values& carried, const LoopBody& body,
                     const std::optional<Value>& limit = std::nullopt);

// The branches give values of equal types and ranks. An extent in which they differ becomes a new
// variable. If the condition is known, only the chosen branch is spelled.
Result<Values> If(const Value& condition, const Branch& then, const Branch& otherwise);

}  // namespace granary::onnx_import
