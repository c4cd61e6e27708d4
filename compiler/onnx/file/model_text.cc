#include "compiler/onnx/file/model_text.h"

#include <onnx/defs/parser.h>

#include <algorithm>
#include <exception>

namespace granary::onnx_import {
namespace {

constexpr int kMaxNesting = 100;

// ONNX's parser recurses once for each open bracket, with no limit of its own.
bool NestsTooDeeply(std::string_view text) {
  int depth = 0;
  for (const char letter : text) {
    if (letter == '(' || letter == '<' || letter == '{') ++depth;
    if (letter == ')' || letter == '>' || letter == '}') depth = std::max(depth - 1, 0);
    if (depth > kMaxNesting) return true;
  }
  return false;
}

}  // namespace

Result<std::string> EncodeModelText(const std::string& text) {
  if (NestsTooDeeply(text)) return Fail("brackets nest more than {} deep", kMaxNesting);
  onnx::OnnxParser parser(text.c_str());
  onnx::ModelProto model;
  try {
    const auto status = parser.Parse(model);
    if (status.IsOK()) return model.SerializeAsString();
    // The lines before the last repeat the position and the text.
    const std::string& message = status.ErrorMessage();
    return Fail("{} {}", message.substr(message.rfind('\n') + 1), parser.GetCurrentPos());
  } catch (const std::exception&) {  // The parser lets std::stoll and the like throw.
    return Fail("a number is malformed or out of range {}", parser.GetCurrentPos());
  }
}

}  // namespace granary::onnx_import
