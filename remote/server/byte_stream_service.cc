#include <algorithm>
#include <atomic>
#include <ranges>

#include "remote/api/bytestream.grpc.pb.h"
#include "remote/server/services.h"
#include "support/fields.h"

namespace granary {
namespace {

namespace bytestream = google::bytestream;

constexpr size_t kChunkBytes = size_t{512} << 10;
// The sizes of all the blobs that are travelling, since each is in memory meanwhile.
constexpr int64_t kMaxBytesUnderWay = int64_t{1} << 30;

struct Resource {
  SizedDigest digest;
  reapi::Compressor compressor = reapi::IDENTITY;
};

// [INSTANCE/][uploads/UUID/](blobs|compressed-blobs/zstd)/HASH/SIZE[/ANYTHING]
Result<Resource> ParseResource(std::string_view name) {
  auto parts = std::views::split(name, '/');
  auto part = std::ranges::find_if(parts, [](auto word) {
    return std::string_view(word) == "blobs" || std::string_view(word) == "compressed-blobs";
  });
  const auto take = [&] {
    return part == parts.end() ? std::string_view() : std::string_view(*part++);
  };
  const bool is_compressed = take() == "compressed-blobs";
  if (is_compressed && take() != "zstd") return Fail("this server takes no compression but zstd");
  reapi::Digest digest;
  digest.set_hash(take());
  digest.set_size_bytes(DecodeInteger(take()).value_or(-1));
  const SizedDigest parsed = GRANARY_TRY(WithContext("in a resource name", FromProto(digest)));
  return Resource{parsed, is_compressed ? reapi::ZSTD : reapi::IDENTITY};
}

class ByteStreamService final : public bytestream::ByteStream::Service {
 public:
  explicit ByteStreamService(const Backend& backend) : backend_(backend) {}

  grpc::Status Read(grpc::ServerContext* context, const bytestream::ReadRequest* request,
                    grpc::ServerWriter<bytestream::ReadResponse>* writer) override {
    return backend_.Handle(*context, Role::kReadOnly, [&] -> Answer<> {
      const Resource blob = GRANARY_TRY(ParseResource(request->resource_name()));
      if (request->read_limit() < 0 ||
          (request->read_limit() > 0 && blob.compressor != reapi::IDENTITY))
        return Fail("a read's limit is negative, or is for a compressed blob");
      if (request->read_offset() < 0 || request->read_offset() > blob.digest.size)
        return Refuse(grpc::OUT_OF_RANGE, "a read's offset is outside the blob");
      return WithRoomFor(blob, [&] { return Send(blob, *request, *writer); });
    });
  }

  grpc::Status Write(grpc::ServerContext* context,
                     grpc::ServerReader<bytestream::WriteRequest>* reader,
                     bytestream::WriteResponse* response) override {
    return backend_.Handle(*context, Role::kExecuteOnly, [&] -> Answer<> {
      bytestream::WriteRequest first;
      if (!reader->Read(&first)) return Fail("a write names no blob");
      const Resource blob = GRANARY_TRY(ParseResource(first.resource_name()));
      GRANARY_TRY(backend_.CheckSize(blob.digest));
      return WithRoomFor(blob, [&] { return Receive(blob, first, *reader, *response); });
    });
  }

  // Nothing is kept of a broken write, so the client starts again from its beginning. The API has
  // NOT_FOUND for that, but Bazel would then give the upload up.
  grpc::Status QueryWriteStatus(grpc::ServerContext* context,
                                const bytestream::QueryWriteStatusRequest* request,
                                bytestream::QueryWriteStatusResponse* response) override {
    return backend_.Handle(*context, Role::kExecuteOnly, [&] -> Answer<> {
      const Resource blob = GRANARY_TRY(ParseResource(request->resource_name()));
      if (!backend_.storage.HasBlob(blob.digest)) return {};
      response->set_complete(true);
      response->set_committed_size(blob.digest.size);
      return {};
    });
  }

 private:
  Answer<> WithRoomFor(const Resource& blob, const std::function<Answer<>()>& transfer) {
    Answer<> answer = Refuse(grpc::RESOURCE_EXHAUSTED, "too many large blobs are under way");
    if ((bytes_under_way_ += blob.digest.size) <= kMaxBytesUnderWay) answer = transfer();
    bytes_under_way_ -= blob.digest.size;
    return answer;
  }

  Answer<> Send(const Resource& blob, const bytestream::ReadRequest& request,
                grpc::ServerWriter<bytestream::ReadResponse>& writer) const {
    const std::optional<std::string> bytes = backend_.storage.ReadBlob(blob.digest);
    if (!bytes) return NoSuchBlob(blob.digest);
    std::string_view data = std::string_view(*bytes).substr(request.read_offset());
    if (request.read_limit() > 0) data = data.substr(0, request.read_limit());
    std::string frame;
    if (blob.compressor != reapi::IDENTITY) data = frame = Compress(data, blob.compressor);

    bytestream::ReadResponse chunk;
    for (size_t offset = 0; offset < data.size(); offset += kChunkBytes) {
      chunk.set_data(data.substr(offset, kChunkBytes));
      if (!writer.Write(chunk)) return Refuse(grpc::CANCELLED, "the client has gone");
    }
    return {};
  }

  // Even a blob that is there already is taken whole, so that wrong bytes are always refused.
  Answer<> Receive(const Resource& blob, bytestream::WriteRequest& chunk,
                   grpc::ServerReader<bytestream::WriteRequest>& reader,
                   bytestream::WriteResponse& response) const {
    const std::string name = chunk.resource_name();
    // Compression can add a little.
    const size_t limit = blob.digest.size + blob.digest.size / 16 + kChunkBytes;
    std::string data;
    while (true) {
      if (!chunk.resource_name().empty() && chunk.resource_name() != name)
        return Fail("a write names two resources");
      if (chunk.write_offset() != std::ssize(data))
        return Fail("a write's offset is {}, not {}", chunk.write_offset(), data.size());
      data += chunk.data();
      if (data.size() > limit) return Fail("a blob is longer than its digest says");
      if (chunk.finish_write()) break;
      if (!reader.Read(&chunk)) return Fail("a write ended before it was finished");
    }
    response.set_committed_size(std::ssize(data));
    Rows rows;
    rows.AddBlob(blob.digest, GRANARY_TRY(Verify(std::move(data), blob.compressor, blob.digest)));
    return backend_.Write(rows);
  }

  const Backend& backend_;
  std::atomic<int64_t> bytes_under_way_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeByteStreamService(const Backend& backend) {
  return std::make_unique<ByteStreamService>(backend);
}

}  // namespace granary
