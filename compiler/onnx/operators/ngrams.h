// Counts the n-grams of a vocabulary in rows of tokens.
#pragma once

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Every n-gram is compared at every position, so the work grows with the vocabulary.
Result<Value> ImportTfIdfVectorizer(NodeReader& node);

}  // namespace granary::onnx_import
