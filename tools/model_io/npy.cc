#include "tools/model_io/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "support/file.h"
#include "support/user_file.h"

namespace granary {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 64;  // NumPy's own limit.

bool IsNumpys(DType dtype) { return dtype != DType::kBF16 && !IsEncoded(dtype); }

// Returns a code such as "f4", which follows the byte order in a header's 'descr'.
std::string TypeCode(DType dtype) {
  if (dtype == DType::kBool) return "b1";
  return Format("{}{}", Name(dtype).front(), ByteSize(dtype));
}

Result<DType> ParseType(std::string_view descr) {
  if (!descr.empty() && std::string_view("<>|=").contains(descr.front())) {
    for (const DTypeInfo& info : kDTypes) {
      const DType dtype = info.key;
      if (IsNumpys(dtype) && descr.substr(1) == TypeCode(dtype)) return dtype;
    }
  }
  return Fail("the element type {:?} is not supported", descr.substr(0, 32));
}

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> is_fortran_order;
  std::optional<std::vector<int64_t>> shape;
};

// Reads a Python literal like {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Result<Header> Parse() {
    Header header;
    GRANARY_TRY(Expect("{"));
    while (!Accept("}")) {
      const std::string_view key = GRANARY_TRY(ParseString());
      GRANARY_TRY(Expect(":"));
      if (key == "descr") {
        if (Accept("[")) return Fail("structured element types are not supported");
        header.descr = GRANARY_TRY(ParseString());
      } else if (key == "fortran_order") {
        header.is_fortran_order = Accept("True");
        if (!*header.is_fortran_order) GRANARY_TRY(Expect("False"));
      } else if (key == "shape") {
        header.shape = GRANARY_TRY(ParseShape());
      } else {
        return Malformed();
      }
      if (!Accept(",") && !rest_.starts_with('}')) return Malformed();
    }
    if (!header.descr || !header.is_fortran_order || !header.shape) return Malformed();
    return header;
  }

 private:
  static std::unexpected<Error> Malformed() { return Fail("the header is malformed"); }

  bool Accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Status Expect(std::string_view token) { return Accept(token) ? Status() : Malformed(); }

  Result<std::string_view> ParseString() {
    const std::string_view quote = Accept("\"") ? "\"" : "'";
    if (quote == "'") GRANARY_TRY(Expect(quote));
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    GRANARY_TRY(Expect(quote));
    return text;
  }

  Result<std::vector<int64_t>> ParseShape() {
    std::vector<int64_t> shape;
    GRANARY_TRY(Expect("("));
    while (!Accept(")")) {
      if (shape.size() == kMaxRank) return Fail("the rank is over the limit of {}", kMaxRank);
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), extent);
      if (error != std::errc() || extent < 0) return Malformed();
      rest_ = {end, rest_.end()};
      shape.push_back(extent);
      if (!Accept(",") && !rest_.starts_with(')')) return Malformed();
    }
    return shape;
  }

  std::string_view rest_;
};

Status CheckSize(const TensorData& tensor) {
  uint64_t bytes = std::ranges::contains(tensor.shape, 0) ? 0 : ByteSize(tensor.dtype);
  bool overflows = false;
  for (const int64_t extent : tensor.shape)
    overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
  if (!overflows && bytes == tensor.bytes.view.size()) return {};
  return Fail("{} bytes of data do not make a tensor of {}[{}]", tensor.bytes.view.size(),
              Name(tensor.dtype), Join(tensor.shape, ", "));
}

SharedBytes SwapByteOrder(const TensorData& tensor) {
  const int64_t size = ByteSize(tensor.dtype);
  std::string bytes(tensor.bytes.view);
  for (auto element = bytes.begin(); element != bytes.end(); element += size) {
    std::reverse(element, element + size);
  }
  return SharedBytes::Own(std::move(bytes));
}

SharedBytes FromFortranOrder(const TensorData& tensor) {
  const int64_t size = ByteSize(tensor.dtype);
  std::string bytes(tensor.bytes.view.size(), '\0');
  for (int64_t from = 0, count = tensor.ElementCount(); from < count; ++from) {
    int64_t into = 0;
    int64_t rest = from;
    for (const int64_t extent : tensor.shape) {
      into = (into * extent) + (rest % extent);
      rest /= extent;
    }
    tensor.bytes.view.copy(&bytes[into * size], size, from * size);
  }
  return SharedBytes::Own(std::move(bytes));
}

Result<TensorData> Decode(const SharedBytes& file) {
  std::string_view rest = file.view;
  if (!rest.starts_with(kMagic) || rest.size() < kMagic.size() + 2) return Fail("not a .npy file");
  const int version = static_cast<uint8_t>(rest[kMagic.size()]);
  if (version < 1 || version > 3) return Fail("format version {} is not supported", version);
  rest.remove_prefix(kMagic.size() + 2);

  uint32_t length = 0;
  const size_t length_bytes = version == 1 ? 2 : 4;
  rest.copy(reinterpret_cast<char*>(&length), length_bytes);
  if (rest.size() < length_bytes + length) return Fail("the header is truncated");
  const Header header = GRANARY_TRY(HeaderParser(rest.substr(length_bytes, length)).Parse());
  rest.remove_prefix(length_bytes + length);

  const DType dtype = GRANARY_TRY(ParseType(*header.descr));
  TensorData tensor = {dtype, *header.shape, {rest, file.owner}};
  GRANARY_TRY(CheckSize(tensor));
  if (dtype == DType::kBool && std::ranges::any_of(rest, [](uint8_t byte) { return byte > 1; })) {
    return Fail("a bool is neither 0 nor 1");
  }
  if (header.descr->starts_with('>')) tensor.bytes = SwapByteOrder(tensor);
  if (*header.is_fortran_order) tensor.bytes = FromFortranOrder(tensor);
  return tensor;
}

// Returns a header of version 1, padded so that the elements are aligned.
std::string EncodeHeader(const TensorData& tensor) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreambleBytes = kMagic.size() + 4;
  std::string text = Format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                            ByteSize(tensor.dtype) == 1 ? '|' : '<', TypeCode(tensor.dtype),
                            Join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  while ((kPreambleBytes + text.size() + 1) % kAlignment != 0) text += ' ';
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() % 256),
                                          static_cast<char>(text.size() / 256)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

Result<TensorData> ReadNpy(const std::filesystem::path& path) {
  const SharedBytes file = GRANARY_TRY(ReadUserFile(path));
  return WithContext(path.string(), Decode(file));
}

Status WriteNpy(const std::filesystem::path& path, const TensorData& tensor) {
  if (!IsNumpys(tensor.dtype)) {
    return Fail("{}: NumPy has no type for {}, but a .pb file can hold it", path.string(),
                Name(tensor.dtype));
  }
  if (tensor.shape.size() > kMaxRank) {
    return Fail("{}: the rank is over the limit of {}", path.string(), kMaxRank);
  }
  PendingFile file = GRANARY_TRY(PendingFile::Create(path));
  GRANARY_TRY(file.Append(EncodeHeader(tensor)));
  GRANARY_TRY(file.Append(tensor.bytes.view));
  return file.Commit();
}

}  // namespace granary
