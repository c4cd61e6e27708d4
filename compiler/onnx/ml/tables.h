// The operators of ai.onnx.ml hold what they learned in attributes, not in inputs. These functions
// read such attributes and turn them into weights, so that their values are in no kernel's key.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/frontend/encoded.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/node_reader.h"

namespace granary::onnx_import {

// Returns a list attribute, which is empty if it is absent.
template <typename List>
List ListOf(NodeReader& node, std::string_view name) {
  return node.Attribute<List>(name).value_or(List());
}

// Fails unless the attribute `name`, which has `length` elements, has `expected` ones.
Status CheckLength(std::string_view name, size_t length, size_t expected);

// Returns a list attribute that must have `length` elements.
template <typename List>
Result<List> ListOf(NodeReader& node, std::string_view name, size_t length) {
  List list = ListOf<List>(node, name);
  GRANARY_TRY(CheckLength(name, list.size(), length));
  return list;
}

// Returns a tensor attribute, or `fallback` if it is absent.
Result<TensorData> TensorOf(NodeReader& node, std::string_view name, TensorData fallback = {});

// Fails, and says what to do instead, if the attribute `name` holds any strings.
Status RefuseStrings(NodeReader& node, std::string_view name);

// These return a list as a vector.
TensorData VectorOf(const Floats& list);
TensorData VectorOf(const Ints& list);
TensorData VectorOf(const std::vector<double>& list);
TensorData VectorOf(const std::vector<uint32_t>& list);

// Returns the elements of a tensor of numbers.
std::vector<double> RealsIn(const TensorData& data);

using frontend::Weight;

template <typename Element>
Result<Value> Weight(GraphBuilder& builder, const std::vector<Element>& list) {
  return Weight(builder, VectorOf(list));
}

// Returns one number as a weight of rank 0.
template <typename Element>
Result<Value> ScalarWeight(GraphBuilder& builder, Element number) {
  return Reshape(Weight(builder, std::vector{number}), {});
}

// Returns the list attribute `name`, which must have `length` elements, as an f32 weight.
Result<Value> WeightVector(NodeReader& node, std::string_view name, size_t length);
// Does the same for a row-major matrix with this positive number of rows.
Result<Value> WeightMatrix(NodeReader& node, std::string_view name, int64_t rows);

// Returns `x` as a matrix [rows, features] of type `dtype`. A vector is one row.
Result<Value> AsRows(const Value& x, DType dtype);

}  // namespace granary::onnx_import
