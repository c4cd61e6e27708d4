// The loops of the primitives that pick positions: by rank, by search, by a mask and by overlap.
// Each function fills the i64 buffer `y`, as op.h describes for the primitive of its name.
#pragma once

#include "compiler/lower/hybrid.h"
#include "ir/expr/shape.h"
#include "ir/loops/loops.h"

namespace granary {

// With `k` the whole length, this is kArgSort. The time is linear in the length for any data.
Block ArgTopK(const Buffer& y, const Buffer& x, const CollapsedShape& shape, const Expr& k,
              bool descends);

// `shape` is that of `y`, and `length` is the number of keys in a row.
Block SearchSorted(const Buffer& y, const Shape& shape, const Expr& length, const Buffer& keys,
                   const Buffer& x);

Block TrueIndices(const Buffer& y, const Buffer& mask);

struct BoxBuffers {
  Buffer corners;
  Buffer scores;
  Buffer candidates;
  Buffer most_overlap;
};

// `shape` is that of `y`, and `boxes` is the number in one image.
Block PickBoxes(const Buffer& y, const Shape& shape, const Expr& boxes, const BoxBuffers& inputs);

}  // namespace granary
