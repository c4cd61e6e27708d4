// Protobuf copies every byte that it parses, and a model is nearly all weights. So the fields that
// lead to weights are cut out of the wire format, and protobuf parses only the rest.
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

// Parses `bytes` into `message`, but for the length-delimited fields whose numbers are in
// `held_back`, which it returns in order. Fails if one number has more than kMaxNodes.
Result<std::vector<WireField>> ParseExcept(const SharedBytes& bytes,
                                           std::initializer_list<int> held_back,
                                           google::protobuf::MessageLite& message);

}  // namespace granary::onnx_import
