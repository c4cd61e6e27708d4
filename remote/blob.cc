#include "remote/blob.h"

#include <zstd.h>

#include <charconv>
#include <memory>
#include <utility>

namespace granary {
namespace {

// Grows with what really comes out, so a small frame that claims to be huge costs nothing.
std::optional<std::string> Decompress(std::string_view frames, size_t limit) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  ZSTD_inBuffer input{frames.data(), frames.size(), 0};
  std::string bytes;
  for (bool has_more = !frames.empty(); has_more;) {
    const size_t done = bytes.size();
    bytes.resize(done + std::min(ZSTD_DStreamOutSize(), limit + 1 - done));
    ZSTD_outBuffer output{bytes.data(), bytes.size(), done};
    const size_t hint = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_isError(hint) != 0 || output.pos > limit) return std::nullopt;
    has_more = input.pos < input.size || (hint != 0 && output.pos == output.size);
    bytes.resize(output.pos);
  }
  return bytes;
}

}  // namespace

reapi::Digest ToProto(const SizedDigest& digest) {
  reapi::Digest proto;
  proto.set_hash(digest.digest.Hex());
  proto.set_size_bytes(digest.size);
  return proto;
}

Result<SizedDigest> FromProto(const reapi::Digest& digest) {
  SizedDigest parsed{.size = digest.size_bytes()};
  const std::string& hex = digest.hash();
  for (size_t i = 0; i < parsed.digest.bytes.size() && 2 * i + 2 <= hex.size(); ++i) {
    std::from_chars(&hex[2 * i], &hex[2 * i + 2], parsed.digest.bytes[i], 16);
  }
  if (parsed.digest.Hex() != hex || parsed.size < 0)
    return Fail("a digest is not a SHA-256 and a size");
  if (parsed.size > kMaxBlobBytes)
    return Fail("a blob is above the limit of {} bytes", kMaxBlobBytes);
  return parsed;
}

std::string Print(const SizedDigest& digest) {
  return Format("{}/{}", digest.digest.Hex(), digest.size);
}

std::string Compress(std::string_view bytes, reapi::Compressor compressor) {
  if (compressor == reapi::IDENTITY) return std::string(bytes);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1);
  GRANARY_CHECK(ZSTD_isError(size) == 0);
  frame.resize(size);
  return frame;
}

std::optional<std::string> Unpack(std::string data, reapi::Compressor compressor,
                                  const SizedDigest& digest) {
  std::optional<std::string> bytes;
  if (compressor == reapi::IDENTITY)
    bytes = std::move(data);
  else if (compressor == reapi::ZSTD)
    bytes = Decompress(data, digest.size);
  if (bytes && SizedDigest::Of(*bytes) != digest) bytes.reset();
  return bytes;
}

}  // namespace granary
