// The text form of the graph IR. Parsing what was printed gives the same graph, except that
// weights' values are not printed and come back as zeros.
//
//   func {
//     %0 = parameter {dtype=f32, shape=[n, 8]} "x" : f32[n, 8]
//     %1 = weight f32[8, 4] : f32[8, 4]
//     %2 = constant f32[] [0.5] : f32[]
//     %3 = matmul %0, %1 "layer" : f32[n, 4]
//     %4 = max %3, %2 : f32[n, 4]
//     return %4
//   }
//
// A line gives a node's primitive, inputs, attributes, quoted origin, bodies and type, in that
// order. The parser accepts any word after %, and infers a type that is omitted. A module is its
// functions followed by main.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph/graph.h"

namespace granary {

std::string Print(const StructInfo& info);
std::string Print(const Function& function);
std::string Print(const Module& module);

// These check types as they parse. An error gives the line.
Result<Function> ParseFunction(std::string_view text);
Result<Module> ParseModule(std::string_view text);

}  // namespace granary
