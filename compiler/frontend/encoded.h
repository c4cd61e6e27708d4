// Converts to and from the encoded types of ir/encoding.h. The conversions are spelled in
// primitives, so the interpreter and the back ends only ever move these types' bytes. Cast in
// tensor_ops.h calls them. They propagate errors as its functions do.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "compiler/frontend/graph_builder.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::frontend {

// Says what becomes of a number that an encoded float cannot hold.
struct Rounding {
  enum class Direction : uint8_t { kUp, kDown, kNearest };

  // Whether a number out of range becomes the nearest finite one, instead of an infinity or NaN.
  bool saturates = true;
  // How a magnitude is rounded to a power of two, for f8e8m0. A tie goes up. All other types round
  // to the nearest number, with ties to even.
  Direction to_power = Direction::kUp;
};

// Converts `x`, of any type, to the encoded type `dtype`. If that is an integer type, an integer
// that is out of range wraps, and a float that is out of range becomes 0.
Result<Value> Encode(const Result<Value>& x, DType dtype, const Rounding& rounding = {});

// Returns the numbers that the codes in `x` stand for, cast to `dtype`, which is not encoded.
Result<Value> Decode(const Result<Value>& x, DType dtype = DType::kF32);

// These return the constant f32 vector of what each byte stands for: `value_of` it, or its number
// in an encoded type.
Result<Value> Codebook(GraphBuilder& builder, const std::function<float(uint8_t)>& value_of);
Result<Value> Codebook(GraphBuilder& builder, DType dtype);
// Returns the entry of a codebook for each element of `bytes`, which is u8.
Result<Value> LookUp(const Result<Value>& bytes, const Result<Value>& codebook);

// Adds a kWeight. Packed codes are unpacked by further nodes, so that they need not be read yet.
Result<Value> Weight(GraphBuilder& builder, const TensorData& data, std::string origin = {});

}  // namespace granary::frontend
