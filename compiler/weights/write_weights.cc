#include "compiler/weights/write_weights.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "compiler/graph/extents.h"
#include "compiler/weights/block_reader.h"
#include "compiler/weights/strided.h"

namespace granary {
namespace {

// Small enough to stay in cache, and large enough for a panel of most convolutions' filters, which
// would otherwise be read once for each part.
constexpr int64_t kBlockBytes = int64_t{1} << 20;

class Writer {
 public:
  Writer(const Function& source, PendingFile& file)
      : source_(source), reader_(source), file_(file) {}

  Status Write(const StoredTensor& tensor) {
    GRANARY_TRY(ZeroUpTo(tensor.offset));
    const StructInfo& info = source_[tensor.value].info;
    if (ByteSize(info) == 0) return {};
    Block block = Block::Whole(StaticExtents(info.shape).value());
    if (tensor.panel_width == 0) return WriteBlock(tensor.value, block, 0);

    const int64_t width = tensor.panel_width;
    const int64_t columns = block.extents.back();
    for (int64_t column = 0; column < columns; column += width) {
      block.starts.back() = column;
      block.extents.back() = std::min(width, columns - column);
      GRANARY_TRY(WriteBlock(tensor.value, block, width - block.extents.back()));
    }
    return {};
  }

  Status ZeroUpTo(int64_t offset) {
    GRANARY_CHECK(offset >= position_);
    const int64_t bytes = offset - position_;
    std::memset(GRANARY_TRY(Extend(bytes)), 0, bytes);
    return {};
  }

  Status Flush() {
    GRANARY_TRY(file_.Append({buffer_.data(), static_cast<size_t>(buffered_)}));
    buffered_ = 0;
    return {};
  }

 private:
  // Writes in row-major order, with `zeros` elements after each row.
  Status WriteBlock(NodeId value, const Block& block, int64_t zeros) {
    const int64_t element_bytes = ByteSize(source_[value].info.dtype);
    Block padded = block;
    if (zeros > 0) padded.extents.back() += zeros;
    const int64_t bytes = padded.ElementCount() * element_bytes;
    if (bytes > kBlockBytes) return WriteHalves(value, block, zeros);

    char* into = GRANARY_TRY(Extend(bytes));
    if (zeros > 0) std::memset(into, 0, bytes);
    CopyStrided(reader_.Read(value, block), {into, RowMajorStrides(padded.extents, element_bytes)},
                block.extents, element_bytes);
    return {};
  }

  // A panel's row is far smaller than a block, so it is never cut.
  Status WriteHalves(NodeId value, Block block, int64_t zeros) {
    const auto outermost = std::ranges::find_if(block.extents, [](int64_t n) { return n > 1; });
    const int64_t extent = *outermost;
    *outermost = extent / 2;
    GRANARY_TRY(WriteBlock(value, block, zeros));
    block.starts[outermost - block.extents.begin()] += *outermost;
    *outermost = extent - *outermost;
    return WriteBlock(value, block, zeros);
  }

  // Room for the next `bytes` of the file.
  Result<char*> Extend(int64_t bytes) {
    GRANARY_CHECK(bytes <= kBlockBytes);
    if (buffered_ + bytes > kBlockBytes) GRANARY_TRY(Flush());
    position_ += bytes;
    buffered_ += bytes;
    return buffer_.data() + buffered_ - bytes;
  }

  const Function& source_;
  BlockReader reader_;
  PendingFile& file_;
  std::vector<char> buffer_ = std::vector<char>(kBlockBytes);
  int64_t buffered_ = 0;
  int64_t position_ = 0;
};

}  // namespace

Status WriteWeights(const PlannedModel& model, PendingFile& file) {
  Writer writer(model.weights.source, file);
  for (const StoredTensor& tensor : model.weights.tensors) GRANARY_TRY(writer.Write(tensor));
  GRANARY_TRY(writer.ZeroUpTo(model.plan.weights_bytes));
  return writer.Flush();
}

}  // namespace granary
