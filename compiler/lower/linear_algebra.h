// The loops of the fast Fourier transform and of the determinant. Each function fills `y`, as op.h
// describes for the primitive of its name.
#pragma once

#include "ir/loops/loops.h"

namespace granary {

Block Fft(const Buffer& y, const Buffer& x, const Buffer& roots, const Expr& rows,
          const Expr& length);

// Each matrix in `x` has `order` rows and columns.
Block Determinant(const Buffer& y, const Buffer& x, const Expr& order);

}  // namespace granary
