// Computes any block of a stored tensor from just the parts of the weights that it depends on.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/weights/strided.h"
#include "ir/graph/graph.h"

namespace granary {

// Along each axis, `extents` positions from `starts`, `steps` apart. Never empty.
struct Chunk {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
  std::vector<int64_t> extents;

  static Chunk Whole(std::vector<int64_t> extents);
  int64_t ElementCount() const;
};

// Gives the same bits as Evaluate. Views cost nothing; each other node takes buffers of the block's
// size, which are kept for the next block.
class ChunkReader {
 public:
  // `source` is a WeightsLayout::source, and must outlive the reader.
  explicit ChunkReader(const Function& source) : source_(source) {}

  // Valid until the next call.
  Strided<const char> Read(NodeId id, const Chunk& block);

 private:
  Strided<const char> ReadNode(NodeId id, const Chunk& block);
  // `axes` gives, for each axis of the input, the block's axis that it follows, if there is one.
  Strided<const char> ReadRearranged(NodeId input, const Chunk& block,
                                     std::span<const std::optional<size_t>> axes);
  Strided<const char> ReadTranspose(const Node& node, const Chunk& block);
  Strided<const char> ReadReshape(const Node& node, const Chunk& block);
  Strided<const char> ReadSlice(const Node& node, const Chunk& block);
  Strided<const char> ReadPad(const Node& node, const Chunk& block);
  Strided<const char> ReadProduct(const Node& node, const Chunk& block);
  Strided<const char> ReadElementwise(const Node& node, const Chunk& block);
  // Broadcasts an operand to the block, and copies it to a row-major buffer.
  char* ReadOperand(NodeId operand, const Chunk& block);
  char* TakeBuffer(int64_t bytes);

  const Function& source_;
  std::vector<std::vector<char>> buffers_;
  size_t buffers_taken_ = 0;
};

}  // namespace granary
