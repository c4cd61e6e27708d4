#include "remote/client/cas.h"

#include <mutex>
#include <ranges>
#include <set>
#include <utility>

#include "remote/action.h"
#include "remote/client/byte_stream.h"
#include "remote/client/concurrently.h"

namespace granary {
namespace {

using Digests = std::vector<SizedDigest>;
using Downloads = std::map<SizedDigest, std::string>;

constexpr size_t kTransfersAtOnce = 8;
constexpr size_t kDigestsPerQuery = 10'000;
constexpr int64_t kBytesPerEntry = 128;  // Its digest, its status and its framing.

bool FitsInBatch(const SizedDigest& digest, const Capabilities& server) {
  return digest.size + kBytesPerEntry <= server.max_batch_bytes;
}

// Each is a batch, or one blob that fits in none. The empty blob always exists, so it is left out.
std::vector<Digests> Transfers(const auto& digests, const Capabilities& server) {
  std::vector<Digests> transfers;
  int64_t room = 0;
  for (const SizedDigest& digest : digests) {
    if (digest.size == 0) continue;
    if (digest.size + kBytesPerEntry > room) {
      transfers.emplace_back();
      room = server.max_batch_bytes;
    }
    transfers.back().push_back(digest);
    room -= digest.size + kBytesPerEntry;
  }
  return transfers;
}

auto StubOf(const Connection& connection) {
  return reapi::ContentAddressableStorage::NewStub(connection.channel());
}

Status UploadBatch(Connection& connection, const Digests& batch, const Blobs& blobs,
                   reapi::Compressor compressor) {
  reapi::BatchUpdateBlobsRequest request;
  request.set_instance_name(connection.instance());
  for (const SizedDigest& digest : batch) {
    auto& entry = *request.add_requests();
    *entry.mutable_digest() = ToProto(digest);
    entry.set_data(Compress(blobs.at(digest), compressor));
    entry.set_compressor(compressor);
  }
  return connection.Explain(connection.Call([&](grpc::ClientContext& context) {
    reapi::BatchUpdateBlobsResponse response;
    grpc::Status status = StubOf(connection)->BatchUpdateBlobs(&context, request, &response);
    for (const auto& entry : response.responses()) {
      if (status.ok()) status = FromProto(entry.status());
    }
    return status;
  }));
}

Result<Downloads> DownloadBatch(Connection& connection, const Digests& batch,
                                reapi::Compressor compressor) {
  reapi::BatchReadBlobsRequest request;
  request.set_instance_name(connection.instance());
  if (compressor != reapi::IDENTITY) request.add_acceptable_compressors(compressor);
  for (const SizedDigest& digest : batch) *request.add_digests() = ToProto(digest);

  reapi::BatchReadBlobsResponse response;
  GRANARY_TRY(connection.Explain(connection.Call([&](grpc::ClientContext& context) {
    return StubOf(connection)->BatchReadBlobs(&context, request, &response);
  })));
  Downloads found;
  for (auto& entry : *response.mutable_responses()) {
    const Result<SizedDigest> digest = FromProto(entry.digest());
    if (!digest || entry.status().code() != grpc::OK || !std::ranges::binary_search(batch, *digest))
      continue;
    if (auto bytes = Unpack(std::move(*entry.mutable_data()), entry.compressor(), *digest))
      found[*digest] = *std::move(bytes);
  }
  return found;
}

}  // namespace

Result<Blobs> Cas::Missing(const Blobs& blobs) const {
  Blobs missing;
  for (const auto& some : std::views::keys(blobs) | std::views::chunk(kDigestsPerQuery)) {
    reapi::FindMissingBlobsRequest request;
    request.set_instance_name(connection_->instance());
    for (const SizedDigest& digest : some) *request.add_blob_digests() = ToProto(digest);
    reapi::FindMissingBlobsResponse response;
    GRANARY_TRY(connection_->Explain(connection_->Call([&](grpc::ClientContext& context) {
      return StubOf(*connection_)->FindMissingBlobs(&context, request, &response);
    })));
    for (const reapi::Digest& digest : response.missing_blob_digests()) {
      const auto blob = blobs.find(FromProto(digest).value_or(SizedDigest{}));
      if (blob != blobs.end()) missing.insert(*blob);
    }
  }
  return missing;
}

Status Cas::Upload(const Blobs& blobs) const {
  const Capabilities server = GRANARY_TRY(connection_->GetCapabilities());
  const std::vector<Digests> transfers = Transfers(std::views::keys(blobs), server);
  for (const SizedDigest& digest : std::views::keys(blobs))
    connection_->bytes_sent() += digest.size;
  return Concurrently(transfers.size(), kTransfersAtOnce, [&](size_t index) {
    const SizedDigest& first = transfers[index].front();
    return FitsInBatch(first, server)
               ? UploadBatch(*connection_, transfers[index], blobs, server.batch_compressor)
               : WriteStream(*connection_, first, blobs.at(first), server.stream_compressor);
  });
}

Result<Downloads> Cas::Download(std::span<const SizedDigest> digests) const {
  const std::set<SizedDigest> distinct(digests.begin(), digests.end());
  Downloads all;
  if (distinct.contains(SizedDigest::Of(""))) all[SizedDigest::Of("")] = "";
  if (all.size() == distinct.size()) return all;

  const Capabilities server = GRANARY_TRY(connection_->GetCapabilities());
  const std::vector<Digests> transfers = Transfers(distinct, server);
  std::mutex mutex;
  GRANARY_TRY(Concurrently(transfers.size(), kTransfersAtOnce, [&](size_t index) -> Status {
    const SizedDigest& first = transfers[index].front();
    Downloads some;
    if (FitsInBatch(first, server)) {
      some = GRANARY_TRY(DownloadBatch(*connection_, transfers[index], server.stream_compressor));
    } else if (auto bytes =
                   GRANARY_TRY(ReadStream(*connection_, first, server.stream_compressor))) {
      some[first] = *std::move(bytes);
    }
    const std::lock_guard lock(mutex);
    all.merge(some);
    return {};
  }));
  return all;
}

Result<std::vector<std::optional<CachedResult>>> Cas::Outputs(
    std::span<const reapi::ActionResult> results) const {
  std::vector<std::optional<CachedResult>> outputs(results.size());
  std::vector<size_t> waiting;
  Digests wanted;
  for (size_t i = 0; i < results.size(); ++i) {
    const Result<const reapi::OutputFile*> file = OutputOf(results[i]);
    const Result<SizedDigest> digest =
        file.and_then([](const auto* found) { return FromProto(found->digest()); });
    if (!digest) continue;
    if (auto bytes = Unpack((*file)->contents(), reapi::IDENTITY, *digest)) {
      outputs[i] = {*std::move(bytes), SecondsOf(results[i])};
    } else {
      waiting.push_back(i);
      wanted.push_back(*digest);
    }
  }
  const Downloads downloads = GRANARY_TRY(Download(wanted));
  for (const auto& [i, digest] : std::views::zip(waiting, wanted)) {
    if (const auto found = downloads.find(digest); found != downloads.end())
      outputs[i] = {found->second, SecondsOf(results[i])};
  }
  return outputs;
}

}  // namespace granary
