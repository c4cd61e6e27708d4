// The text form of scalar expressions. `+`, `-` and `*` are infix, a load has its indices in
// brackets, and everything else is written as a call:
//
//   select(less(i, 3), x[i * 2 + 1], f32(n) * 0.5_f32)
//
// A number without a suffix is an i64, and calling a type's name casts to that type. A bit
// cast is written `as_f32(x)`. The Read functions consume one item from `reader`, and fail if it is
// malformed or ill-typed.
#pragma once

#include <map>
#include <span>
#include <string>

#include "ir/expr/expr.h"
#include "ir/text/token_reader.h"

namespace granary {

// Maps the names of tensors, buffers and variables to their types. A variable that is not listed is
// an i64.
using NameTypes = std::map<std::string, DType>;

std::string Print(const Expr& expr);
Result<Expr> ReadExpr(TokenReader& reader, const NameTypes& types = {});

// These print and read a list of i64 expressions, such as the shape "[n, 8]".
std::string Print(std::span<const Expr> integers);
Result<std::vector<Expr>> ReadIntegers(TokenReader& reader, const NameTypes& types = {});

// These print and read a number without its suffix. Printing loses no precision.
std::string Print(DType dtype, Scalar value);
Result<Scalar> ReadNumber(TokenReader& reader, DType dtype);

Result<DType> ReadDType(TokenReader& reader);

}  // namespace granary
