// The graph IR as text. Parsing what was printed gives the same graph, but for weights' values,
// which are not printed and come back as zeros.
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
// The parser takes any word after %, and infers struct infos that are left out. The bodies of an
// if, a scan or a while follow its origin. A module is its functions, then main.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph/graph.h"

namespace granary {

std::string Print(const StructInfo& info);
std::string Print(const Function& function);
std::string Print(const Module& module);

Result<Function> ParseFunction(std::string_view text);
Result<Module> ParseModule(std::string_view text);

}  // namespace granary
