// Parses a protobuf message without copying its large fields. Protobuf copies every byte that it
// parses, and a model is nearly all weights. So the fields that contain weights are sliced out of
// the wire format, and protobuf parses only the rest.
#pragma once

#include <initializer_list>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"

namespace google::protobuf {
class MessageLite;
}

namespace granary::onnx_import {

struct WireField {
  int number;
  SharedBytes payload;
};

// Parses `bytes` into `message`, except for the length-delimited fields whose numbers are in
// `held_back`. Returns those in order, as slices of `bytes`. Fails if the bytes are malformed, or
// if one such field occurs more than kMaxNodes times.
Result<std::vector<WireField>> ParseExcept(const SharedBytes& bytes,
                                           std::initializer_list<int> held_back,
                                           google::protobuf::MessageLite& message);

}  // namespace granary::onnx_import
