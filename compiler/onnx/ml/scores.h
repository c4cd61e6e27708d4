// What the classifiers and regressors do with their scores, which are matrices [rows, classes] or
// [rows, targets]. ONNX says little about a classifier that has one score for two classes, so that
// follows ONNX Runtime, against which exporters are tested.
#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/node_reader.h"

namespace granary::onnx_import {

// TreeEnsemble's attribute holds these numbers. The other operators' hold the names.
enum class PostTransform : uint8_t {
  kNone = 0,
  kSoftmax = 1,
  kLogistic = 2,
  kSoftmaxZero = 3,
  kProbit = 4,
};

// Reads the string attribute "post_transform".
Result<PostTransform> PostTransformOf(NodeReader& node);

// Applies the transform. For a single column it refuses those that ONNX Runtime would skip, since
// the model's author may have relied on either that or the specification.
Result<Value> Transformed(const Result<Value>& scores, PostTransform transform);

// Makes the two columns of a binary classifier from `score`, which is that of the second class.
// They add up to `total` if there is no transform.
Result<Value> BothClasses(const Result<Value>& score, PostTransform transform,
                          const Operand& total);

// These return the number of each row's class, as a column. The first picks the first of the
// highest scores, and the second picks class 1 where `score` is above `threshold`.
Result<Value> TopClass(const Result<Value>& scores);
Result<Value> BinaryClass(const Result<Value>& score, const Operand& threshold);

// Returns a classifier's labels, from the attribute `name`. There is at least one.
Result<Ints> LabelsOf(NodeReader& node, std::string_view name);

// Sets a classifier's outputs, which are the labels of `classes` and the scores as f32.
Result<Value> Classify(NodeReader& node, const Ints& labels, const Result<Value>& classes,
                       const Result<Value>& scores);

}  // namespace granary::onnx_import
