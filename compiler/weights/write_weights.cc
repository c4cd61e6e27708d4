#include "compiler/weights/write_weights.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "compiler/weights/chunk_reader.h"
#include "compiler/weights/strided.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// Small enough to stay in cache, and large enough for a panel of most convolutions' filters, which
// would otherwise be read once for each part.
constexpr int64_t kBlockBytes = int64_t{1} << 20;

class Writer {
 public:
  Writer(const Function& source, const std::vector<PendingFile*>& files)
      : source_(source), reader_(source), files_(files) {}

  Status Write(const StoredTensor& tensor) {
    GRANARY_TRY(ZeroUpTo(tensor.offset));
    const StructInfo& info = source_[tensor.value].info;
    if (ByteSize(info) == 0) return {};
    Chunk block = Chunk::Whole(StaticExtents(info.shape).value());
    if (tensor.panel_width == 0) return WriteBlock(tensor.value, block, {});

    const int64_t width = tensor.panel_width;
    const int64_t columns = block.extents.back();
    for (int64_t column = 0; column < columns; column += width) {
      block.starts.back() = column;
      block.extents.back() = std::min(width, columns - column);
      GRANARY_TRY(
          WriteBlock(tensor.value, block,
                     {width - block.extents.back(), InterleavedRows(info.dtype, info.shape)}));
    }
    return {};
  }

  Status ZeroUpTo(int64_t offset) {
    GRANARY_CHECK(offset >= position_);
    const int64_t bytes = offset - position_;
    std::memset(GRANARY_TRY(Extend(bytes)), 0, bytes);
    return {};
  }

  // Bypasses the buffer.
  Status Append(std::string_view bytes) {
    checksum_.Add(bytes);
    for (PendingFile* file : files_) GRANARY_TRY(file->Append(bytes));
    return {};
  }

  Status Finish() {
    GRANARY_TRY(Flush());
    return Append(checksum_.Bytes());
  }

 private:
  Status Flush() {
    return Append({buffer_.data(), static_cast<size_t>(std::exchange(buffered_, 0))});
  }

  // How a block's order departs from row-major.
  struct Rows {
    int64_t zeros = 0;        // After each one.
    int64_t interleaved = 1;  // How many at a time.
  };

  Status WriteBlock(NodeId value, const Chunk& block, Rows rows) {
    const int64_t element_bytes = ByteSize(source_[value].info.dtype);
    Chunk padded = block;
    if (rows.zeros > 0) padded.extents.back() += rows.zeros;
    const int64_t bytes = padded.ElementCount() * element_bytes;
    if (bytes > kBlockBytes) return WriteHalves(value, block, rows);

    char* into = GRANARY_TRY(Extend(bytes));
    if (rows.zeros > 0) std::memset(into, 0, bytes);
    Strided<const char> from = reader_.Read(value, block);
    std::vector<int64_t> extents = block.extents;
    if (rows.interleaved > 1) {
      for (std::vector<int64_t>* shape : {&extents, &padded.extents}) {
        shape->end()[-2] /= rows.interleaved;
        shape->push_back(rows.interleaved);
      }
      from.strides.push_back(from.strides.end()[-2]);
      from.strides.end()[-3] *= rows.interleaved;
    }
    CopyStrided(from, {into, RowMajorStrides(padded.extents, element_bytes)}, extents,
                element_bytes);
    return {};
  }

  // The rows of a panel that are interleaved are far smaller than a block, so they are never cut.
  Status WriteHalves(NodeId value, Chunk block, Rows rows) {
    const auto outermost = std::ranges::find_if(block.extents, [](int64_t n) { return n > 1; });
    const int64_t extent = *outermost;
    const int64_t unit = block.extents.end() - outermost == 2 ? rows.interleaved : 1;
    *outermost = extent / 2 / unit * unit;
    GRANARY_TRY(WriteBlock(value, block, rows));
    block.starts[outermost - block.extents.begin()] += *outermost;
    *outermost = extent - *outermost;
    return WriteBlock(value, block, rows);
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
  ChunkReader reader_;
  const std::vector<PendingFile*>& files_;
  std::vector<char> buffer_ = std::vector<char>(kBlockBytes);
  int64_t buffered_ = 0;
  int64_t position_ = 0;
  WeightsChecksum checksum_;
};

}  // namespace

Status WriteWeights(const WeightsLayout& layout, int64_t weights_bytes,
                    const WeightsFingerprint& fingerprint, const std::vector<PendingFile*>& files) {
  Writer writer(layout.source, files);
  GRANARY_TRY(writer.Append(WeightsHeader(fingerprint, weights_bytes)));
  for (const StoredTensor& tensor : layout.tensors) GRANARY_TRY(writer.Write(tensor));
  GRANARY_TRY(writer.ZeroUpTo(weights_bytes));
  return writer.Finish();
}

}  // namespace granary
