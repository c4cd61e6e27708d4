// Passes that bring quantised products to the forms that a target multiplies quickly. Between them
// an integer product is a matmul or a conv of two centers, which is also how the importer writes
// the quantised operators. All of them keep its sums exact.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Recognises the QDQ form: a product of two dequantised tensors of bytes becomes an integer
// product, whose sums are then scaled.
Function RecognizeIntegerProducts(Function function);

// Spells out each elementwise dequantize of a value that is computed at run time, so that it can
// change its layout and fuse as other arithmetic does.
Function ExpandDequantize(Function function);

// These multiply the bytes of a dense product with weights themselves, and correct for the zero
// points afterwards: (a - p)(b - q) = ab - pb - (a - p)q. The first makes the factors u8 and i8,
// and the second gives both the sign of the weights. A depth that does not fill whole words, such
// as an image's three colours, is padded.
Function MultiplyMixedBytes(Function function);
Function MultiplyLikeBytes(Function function);

}  // namespace granary
