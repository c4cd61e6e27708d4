// Computes any chunk of a stored tensor, reading only the parts of the model's weights that the
// chunk depends on. This is what lets the weights file be streamed.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/weights/strided.h"
#include "ir/graph/graph.h"

namespace granary {

// The results are bit for bit those of Evaluate. A transpose, reshape or slice only changes
// strides. Every other node needs buffers of the chunk's size, which are reused for the next chunk.
class ChunkReader {
 public:
  // `source` is a WeightsLayout::source, and must outlive the reader.
  explicit ChunkReader(const Function& source) : source_(source) {}

  // Returns a view of one chunk of the node's value. It is valid until the next call.
  Strided<const char> Read(NodeId id, const Chunk& chunk);

  // Returns an implicit cast that has turned a finite number into an infinity, or else null.
  const Node* overflowed() const { return overflowed_; }

 private:
  Strided<const char> ReadNode(NodeId id, const Chunk& chunk);
  // Reads `input` with its axes permuted or broadcast. `axes` maps each axis of the input to an
  // axis of the chunk, or to nothing if its extent is 1.
  Strided<const char> ReadRearranged(NodeId input, const Chunk& chunk,
                                     std::span<const std::optional<size_t>> axes);
  Strided<const char> ReadTranspose(const Node& node, const Chunk& chunk);
  Strided<const char> ReadReshape(const Node& node, const Chunk& chunk);
  Strided<const char> ReadSplitVector(const Node& node, const Chunk& chunk);
  Strided<const char> ReadSlice(const Node& node, const Chunk& chunk);
  Strided<const char> ReadPad(const Node& node, const Chunk& chunk);
  Strided<const char> ReadConcat(const Node& node, const Chunk& chunk);
  // `input` lies in a larger tensor, with its first element at `corner`, and `into` is for a chunk
  // of that tensor. Copies the elements that the two have in common.
  void CopyOverlap(NodeId input, std::span<const int64_t> corner, Chunk chunk, Strided<char> into);
  Strided<const char> ReadDequantized(const Node& node, const Chunk& chunk);
  // Returns the field of the dequantize's input `input` for each element of the chunk, as f32 in
  // row-major order. A field indexes `codebook`, unless that is null.
  char* ReadFields(const Node& node, size_t input, const Chunk& chunk, const char* codebook);
  Strided<const char> ReadElementwise(const Node& node, const Chunk& chunk);
  // Broadcasts an operand to the chunk, and returns a row-major copy that the caller may overwrite.
  char* ReadOperand(NodeId operand, const Chunk& chunk);
  char* Converted(DType from_type, char* elements, DType into_type, int64_t count);
  char* TakeBuffer(int64_t bytes);

  const Function& source_;
  std::vector<std::vector<char>> buffers_;
  size_t buffers_taken_ = 0;
  const Node* overflowed_ = nullptr;
};

}  // namespace granary
