#include "remote/client/byte_stream.h"

#include <utility>

#include "remote/api/bytestream.grpc.pb.h"

namespace granary {
namespace {

namespace bytestream = google::bytestream;

constexpr size_t kChunkBytes = size_t{512} << 10;

std::string ResourceName(const std::string& instance, std::string_view upload,
                         const SizedDigest& digest, reapi::Compressor compressor) {
  return Format("{}{}{}{}/{}", instance, instance.empty() ? "" : "/", upload,
                compressor == reapi::ZSTD ? "compressed-blobs/zstd" : "blobs", Print(digest));
}

}  // namespace

Status WriteStream(Connection& connection, const SizedDigest& digest, std::string_view bytes,
                   reapi::Compressor compressor) {
  const std::string data = Compress(bytes, compressor);
  // Each attempt starts afresh, since few servers can resume.
  return connection.Explain(connection.Call([&](grpc::ClientContext& context) {
    bytestream::WriteResponse response;
    const auto stub = bytestream::ByteStream::NewStub(connection.channel());
    const auto writer = stub->Write(&context, &response);
    bytestream::WriteRequest chunk;
    chunk.set_resource_name(ResourceName(connection.instance(), Format("uploads/{}/", RandomUuid()),
                                         digest, compressor));
    for (size_t offset = 0; offset < data.size(); offset += kChunkBytes) {
      chunk.set_write_offset(static_cast<int64_t>(offset));
      chunk.set_data(std::string_view(data).substr(offset, kChunkBytes));
      chunk.set_finish_write(data.size() - offset <= kChunkBytes);
      // A server that has the blob already may end the call early.
      if (!writer->Write(chunk)) break;
      connection.NoteProgress();
    }
    writer->WritesDone();
    grpc::Status status = writer->Finish();
    const int64_t size = response.committed_size();
    const bool is_whole = size == std::ssize(data) || size == digest.size || size == -1;
    return !status.ok() || is_whole ? status
                                    : grpc::Status(grpc::ABORTED, "it kept only part of a blob");
  }));
}

Result<std::optional<std::string>> ReadStream(Connection& connection, const SizedDigest& digest,
                                              reapi::Compressor compressor) {
  bytestream::ReadRequest request;
  request.set_resource_name(ResourceName(connection.instance(), "", digest, compressor));
  std::string data;
  const grpc::Status status = connection.Call([&](grpc::ClientContext& context) {
    const auto stub = bytestream::ByteStream::NewStub(connection.channel());
    const auto reader = stub->Read(&context, request);
    data.clear();
    for (bytestream::ReadResponse chunk; reader->Read(&chunk);) {
      data += chunk.data();
      connection.NoteProgress();
      // No compression doubles a blob, so this one is not what was asked for.
      if (data.size() <= 2 * static_cast<size_t>(digest.size) + kChunkBytes) continue;
      context.TryCancel();
      std::ignore = reader->Finish();
      return grpc::Status(grpc::DATA_LOSS, "");
    }
    return reader->Finish();
  });
  if (status.error_code() == grpc::NOT_FOUND || status.error_code() == grpc::DATA_LOSS)
    return std::nullopt;
  GRANARY_TRY(connection.Explain(status));
  return Unpack(std::move(data), compressor, digest);
}

}  // namespace granary
