// Shorthands for the definitions that are written as loops, which are the hybrid operations.
#pragma once

#include <string>
#include <utility>

#include "ir/loops/loops.h"

namespace granary {

// Appends a let to `code`, and returns its variable.
inline Expr AppendLet(Block& code, const std::string& name, const Expr& value) {
  code.emplace_back(Let{name, value});
  return Expr::Variable(name, value.dtype());
}

// Appends an allocation to `code`, and returns the buffer.
inline Buffer AppendBuffer(Block& code, Memory memory, const Buffer& buffer) {
  code.emplace_back(Allocate{memory, buffer});
  return buffer;
}

inline Expr At(const Buffer& buffer, const Expr& index) {
  return Expr::Load(buffer.name, buffer.dtype, {index});
}

// Appends the allocation of one i64 register to `code`, and returns a load of it.
inline Expr AppendRegister(Block& code, const std::string& name) {
  return At(AppendBuffer(code, Memory::kRegisters, {name, DType::kI64, 1}), 0);
}

inline For Loop(const Expr& counter, const Expr& extent, Block body,
                LoopKind kind = LoopKind::kSerial) {
  return {kind, counter.name(), extent, std::move(body)};
}

}  // namespace granary
