#include "compiler/weights/write_weights.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "compiler/weights/chunk_reader.h"
#include "compiler/weights/strided.h"
#include "compiler/weights/tensor_layout.h"
#include "support/file.h"

namespace granary {
namespace {

// The buffer is small enough to stay in cache, and large enough to hold a whole panel of most
// convolution filters. A filter would otherwise be read once for each part of the panel.
constexpr int64_t kBufferBytes = int64_t{1} << 20;

class WeightsWriter {
 public:
  WeightsWriter(const Function& source, const std::vector<PendingFile*>& files)
      : source_(source), reader_(source), files_(files) {}

  Status Write(const StoredTensor& tensor) {
    GRANARY_TRY(ZeroUpTo(tensor.offset));
    if (tensor.layout.StoredBytes() == 0) return {};
    Chunk stored = Chunk::Whole(StaticExtents(tensor.layout.StoredShape()).value());
    if (tensor.layout.panels().IsRowMajor()) return WriteChunk(tensor, stored);

    // One panel at a time, which keeps the reader's buffers in a nearer cache.
    const int64_t panels = std::exchange(stored.extents.front(), 1);
    for (int64_t panel = 0; panel < panels; ++panel) {
      stored.starts.front() = panel;
      GRANARY_TRY(WriteChunk(tensor, stored));
    }
    return {};
  }

  Status ZeroUpTo(int64_t offset) {
    GRANARY_CHECK(offset >= position_);
    const int64_t bytes = offset - position_;
    std::memset(GRANARY_TRY(Extend(bytes)), 0, bytes);
    return {};
  }

  // Writes straight to the files, so the buffer must be empty.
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

  // Appends a contiguous chunk of the tensor's stored array.
  Status WriteChunk(const StoredTensor& tensor, const Chunk& stored) {
    const int64_t bytes = stored.ElementCount() * ByteSize(source_[tensor.value].info.dtype);
    if (bytes > kBufferBytes) return WriteHalves(tensor, stored);
    const auto read = [&](const Chunk& chunk) { return reader_.Read(tensor.value, chunk); };
    tensor.layout.Fill(stored, read, GRANARY_TRY(Extend(bytes)));
    if (const Node* cast = reader_.overflowed()) {
      return Fail("the weight '{}' has a value too large for {}; choose another --precision",
                  cast->origin, Name(cast->info.dtype));
    }
    return {};
  }

  // Cutting the outermost axis that is longer than 1 leaves both halves contiguous.
  Status WriteHalves(const StoredTensor& tensor, Chunk stored) {
    const auto outermost = std::ranges::find_if(stored.extents, [](int64_t n) { return n > 1; });
    const int64_t extent = *outermost;
    *outermost = extent / 2;
    GRANARY_TRY(WriteChunk(tensor, stored));
    stored.starts[outermost - stored.extents.begin()] += *outermost;
    *outermost = extent - *outermost;
    return WriteChunk(tensor, stored);
  }

  // Returns the place in the buffer where the caller must put the file's next `bytes`.
  Result<char*> Extend(int64_t bytes) {
    GRANARY_CHECK(bytes <= kBufferBytes);
    if (buffered_ + bytes > kBufferBytes) GRANARY_TRY(Flush());
    position_ += bytes;
    buffered_ += bytes;
    return buffer_.data() + buffered_ - bytes;
  }

  const Function& source_;
  ChunkReader reader_;
  const std::vector<PendingFile*>& files_;
  std::vector<char> buffer_ = std::vector<char>(kBufferBytes);
  int64_t buffered_ = 0;
  int64_t position_ = 0;
  WeightsChecksum checksum_;
};

}  // namespace

Status WriteWeights(const WeightsLayout& layout, int64_t weights_bytes,
                    const WeightsFingerprint& fingerprint, const std::vector<PendingFile*>& files) {
  WeightsWriter writer(layout.source, files);
  GRANARY_TRY(writer.Append(WeightsHeader(fingerprint, weights_bytes)));
  for (const StoredTensor& tensor : layout.tensors) GRANARY_TRY(writer.Write(tensor));
  GRANARY_TRY(writer.ZeroUpTo(weights_bytes));
  return writer.Finish();
}

}  // namespace granary
