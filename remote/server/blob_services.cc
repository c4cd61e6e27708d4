// Implements the two services that move blobs: ContentAddressableStorage for batches of small ones,
// and ByteStream for large ones.

#include <algorithm>
#include <atomic>
#include <ranges>

#include "remote/api/bytestream.grpc.pb.h"
#include "remote/api/remote_execution.grpc.pb.h"
#include "remote/server/services.h"
#include "support/fields.h"

namespace granary {
namespace {

constexpr size_t kPageBytes = size_t{1} << 20;

// Counts a blob towards a batch's limit.
Status TakeRoom(int64_t& room, int64_t size) {
  if (size > room) return Fail("a batch is above this server's limit of {} bytes", kMaxBatchBytes);
  room -= std::max<int64_t>(size, 0);
  return {};
}

class CasService final : public reapi::ContentAddressableStorage::Service {
 public:
  explicit CasService(const ServerState& state) : state_(state), storage_(state.storage) {}

  grpc::Status FindMissingBlobs(grpc::ServerContext* context,
                                const reapi::FindMissingBlobsRequest* request,
                                reapi::FindMissingBlobsResponse* response) override {
    return state_.Handle(*context, Permission::kRead, [&] -> Answer<> {
      GRANARY_TRY(CheckFunction(request->digest_function()));
      for (const reapi::Digest& digest : request->blob_digests()) {
        if (!storage_.HasBlob(GRANARY_TRY(FromProto(digest))))
          *response->add_missing_blob_digests() = digest;
      }
      return {};
    });
  }

  grpc::Status BatchUpdateBlobs(grpc::ServerContext* context,
                                const reapi::BatchUpdateBlobsRequest* request,
                                reapi::BatchUpdateBlobsResponse* response) override {
    return state_.Handle(*context, Permission::kExecute, [&] -> Answer<> {
      GRANARY_TRY(CheckFunction(request->digest_function()));
      int64_t room = kMaxBatchBytes;
      RowBatch rows;
      for (const auto& entry : request->requests()) {
        GRANARY_TRY(TakeRoom(room, entry.digest().size_bytes()));
        auto& reply = *response->add_responses();
        *reply.mutable_digest() = entry.digest();
        *reply.mutable_status() = ToProto(Add(entry, rows));
      }
      return state_.Write(rows);
    });
  }

  grpc::Status BatchReadBlobs(grpc::ServerContext* context,
                              const reapi::BatchReadBlobsRequest* request,
                              reapi::BatchReadBlobsResponse* response) override {
    return state_.Handle(*context, Permission::kRead, [&] -> Answer<> {
      GRANARY_TRY(CheckFunction(request->digest_function()));
      const bool takes_zstd = std::ranges::contains(request->acceptable_compressors(), reapi::ZSTD);
      int64_t room = kMaxBatchBytes;
      for (const reapi::Digest& digest : request->digests()) {
        GRANARY_TRY(TakeRoom(room, digest.size_bytes()));
        auto& reply = *response->add_responses();
        *reply.mutable_digest() = digest;
        *reply.mutable_status() = ToProto(Fill(reply, takes_zstd ? reapi::ZSTD : reapi::IDENTITY));
      }
      return {};
    });
  }

  // A page's token is the number of directories before it.
  grpc::Status GetTree(grpc::ServerContext* context, const reapi::GetTreeRequest* request,
                       grpc::ServerWriter<reapi::GetTreeResponse>* writer) override {
    return state_.Handle(*context, Permission::kRead, [&] -> Answer<> {
      GRANARY_TRY(CheckFunction(request->digest_function()));
      const SizedDigest root = GRANARY_TRY(FromProto(request->root_digest()));
      const int64_t first =
          request->page_token().empty() ? 0 : DecodeInteger(request->page_token()).value_or(-1);
      if (first < 0) return Fail("the page token is not one of this server's");

      reapi::GetTreeResponse page;
      size_t page_bytes = 0;
      int64_t seen = 0;
      storage_.WalkTree(root, [&](const reapi::Directory& directory) {
        const int64_t index = seen++;
        if (index < first) return true;
        page_bytes += directory.ByteSizeLong();
        if (!page.directories().empty() &&
            (page.directories_size() == request->page_size() || page_bytes > kPageBytes)) {
          page.set_next_page_token(std::to_string(index));
          if (!writer->Write(page)) return false;
          page.Clear();
          page_bytes = directory.ByteSizeLong();
        }
        *page.add_directories() = directory;
        return true;
      });
      if (seen == 0)
        return Refuse(grpc::NOT_FOUND, Format("there is no directory {}", Print(root)));
      writer->Write(page);
      return {};
    });
  }

 private:
  Answer<> Add(const reapi::BatchUpdateBlobsRequest::Request& entry, RowBatch& rows) const {
    const SizedDigest digest = GRANARY_TRY(FromProto(entry.digest()));
    GRANARY_TRY(state_.CheckSize(digest));
    rows.AddBlob(digest, GRANARY_TRY(Verify(entry.data(), entry.compressor(), digest)));
    return {};
  }

  Answer<> Fill(reapi::BatchReadBlobsResponse::Response& reply,
                reapi::Compressor compressor) const {
    const SizedDigest digest = GRANARY_TRY(FromProto(reply.digest()));
    const std::optional<std::string> bytes = storage_.ReadBlob(digest);
    if (!bytes) return NoSuchBlob(digest);
    reply.set_data(Compress(*bytes, compressor));
    reply.set_compressor(compressor);
    return {};
  }

  const ServerState& state_;
  const Storage& storage_;
};

namespace bytestream = google::bytestream;

constexpr size_t kChunkBytes = size_t{512} << 10;
// This limits the total size of the blobs in transfer, since each is held in memory meanwhile.
constexpr int64_t kMaxBytesInFlight = int64_t{1} << 30;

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
  explicit ByteStreamService(const ServerState& state) : state_(state) {}

  grpc::Status Read(grpc::ServerContext* context, const bytestream::ReadRequest* request,
                    grpc::ServerWriter<bytestream::ReadResponse>* writer) override {
    return state_.Handle(*context, Permission::kRead, [&] -> Answer<> {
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
    return state_.Handle(*context, Permission::kExecute, [&] -> Answer<> {
      bytestream::WriteRequest first;
      if (!reader->Read(&first)) return Fail("a write names no blob");
      const Resource blob = GRANARY_TRY(ParseResource(first.resource_name()));
      GRANARY_TRY(state_.CheckSize(blob.digest));
      return WithRoomFor(blob, [&] { return Receive(blob, first, *reader, *response); });
    });
  }

  // Nothing is kept of a broken write, so the client starts again from its beginning. The API has
  // NOT_FOUND for that, but Bazel would then give the upload up.
  grpc::Status QueryWriteStatus(grpc::ServerContext* context,
                                const bytestream::QueryWriteStatusRequest* request,
                                bytestream::QueryWriteStatusResponse* response) override {
    return state_.Handle(*context, Permission::kExecute, [&] -> Answer<> {
      const Resource blob = GRANARY_TRY(ParseResource(request->resource_name()));
      if (!state_.storage.HasBlob(blob.digest)) return {};
      response->set_complete(true);
      response->set_committed_size(blob.digest.size);
      return {};
    });
  }

 private:
  Answer<> WithRoomFor(const Resource& blob, const std::function<Answer<>()>& transfer) {
    Answer<> answer = Refuse(grpc::RESOURCE_EXHAUSTED, "too many large blobs are under way");
    if ((bytes_in_flight_ += blob.digest.size) <= kMaxBytesInFlight) answer = transfer();
    bytes_in_flight_ -= blob.digest.size;
    return answer;
  }

  Answer<> Send(const Resource& blob, const bytestream::ReadRequest& request,
                grpc::ServerWriter<bytestream::ReadResponse>& writer) const {
    const std::optional<std::string> bytes = state_.storage.ReadBlob(blob.digest);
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

  // A blob that is already stored is still received in full, so that wrong bytes are always
  // refused.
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
    RowBatch rows;
    rows.AddBlob(blob.digest, GRANARY_TRY(Verify(std::move(data), blob.compressor, blob.digest)));
    return state_.Write(rows);
  }

  const ServerState& state_;
  std::atomic<int64_t> bytes_in_flight_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeCasService(const ServerState& state) {
  return std::make_unique<CasService>(state);
}

std::unique_ptr<grpc::Service> MakeByteStreamService(const ServerState& state) {
  return std::make_unique<ByteStreamService>(state);
}

}  // namespace granary
