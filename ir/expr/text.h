// Expressions as text: `+`, `-` and `*` are infix, and everything else is a call or a load.
//
//   select(less(i, 3), x[i * 2 + 1], f32(n) * 0.5_f32)
//
// A number without a suffix is an i64, and a type's name casts to it.
#pragma once

#include <map>
#include <span>
#include <string>

#include "ir/expr/expr.h"
#include "ir/text/token_reader.h"

namespace granary {

// The types of tensors, buffers and variables. A variable that is not listed is an i64.
using NameTypes = std::map<std::string, DType>;

std::string Print(const Expr& expr);
Result<Expr> ReadExpr(TokenReader& reader, const NameTypes& types = {});

// "[n, 8]": a shape, or indices.
std::string Print(std::span<const Expr> integers);
Result<std::vector<Expr>> ReadIntegers(TokenReader& reader, const NameTypes& types = {});

// A number without its suffix, in the fewest digits that read back exactly.
std::string Print(DType dtype, Scalar value);
Result<Scalar> ReadNumber(TokenReader& reader, DType dtype);

Result<DType> ReadDType(TokenReader& reader);

}  // namespace granary
