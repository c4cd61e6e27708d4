#include "compiler/onnx/file/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <utility>
#include <vector>

#include "compiler/frontend/shape_checks.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/file/wire.h"
#include "ir/encoding.h"

namespace granary::onnx_import {
namespace {

using onnx::TensorProto;

struct ElementType {
  int32_t onnx;
  DType dtype;
};

// These two are newer than the ONNX library that Granary links.
constexpr int32_t kFloat6E2M3 = 27;
constexpr int32_t kFloat6E3M2 = 28;

constexpr auto kElementTypes = std::to_array<ElementType>({
    {TensorProto::BOOL, DType::kBool},
    {TensorProto::INT8, DType::kI8},
    {TensorProto::INT16, DType::kI16},
    {TensorProto::INT32, DType::kI32},
    {TensorProto::INT64, DType::kI64},
    {TensorProto::UINT8, DType::kU8},
    {TensorProto::UINT16, DType::kU16},
    {TensorProto::UINT32, DType::kU32},
    {TensorProto::UINT64, DType::kU64},
    {TensorProto::FLOAT16, DType::kF16},
    {TensorProto::BFLOAT16, DType::kBF16},
    {TensorProto::FLOAT, DType::kF32},
    {TensorProto::DOUBLE, DType::kF64},
    {TensorProto::INT2, DType::kI2},
    {TensorProto::INT4, DType::kI4},
    {TensorProto::UINT2, DType::kU2},
    {TensorProto::UINT4, DType::kU4},
    {TensorProto::FLOAT4E2M1, DType::kF4E2M1},
    {kFloat6E2M3, DType::kF6E2M3},
    {kFloat6E3M2, DType::kF6E3M2},
    {TensorProto::FLOAT8E4M3FN, DType::kF8E4M3FN},
    {TensorProto::FLOAT8E4M3FNUZ, DType::kF8E4M3FNUZ},
    {TensorProto::FLOAT8E5M2, DType::kF8E5M2},
    {TensorProto::FLOAT8E5M2FNUZ, DType::kF8E5M2FNUZ},
    {TensorProto::FLOAT8E8M0, DType::kF8E8M0},
});

// ONNX stores narrow integers, and the bits of 16-bit floats, in wider fields. This keeps the low
// bytes of each, which come first on a little-endian host.
template <typename Number>
SharedBytes Pack(const google::protobuf::RepeatedField<Number>& numbers, DType dtype) {
  std::string bytes;
  bytes.reserve(numbers.size() * ByteSize(dtype));
  for (const Number& number : numbers) {
    bytes.append(reinterpret_cast<const char*>(&number), ByteSize(dtype));
  }
  return SharedBytes::Own(std::move(bytes));
}

SharedBytes CopyElements(const TensorProto& proto, DType dtype) {
  if (proto.has_raw_data()) return SharedBytes::Own(proto.raw_data());
  switch (dtype) {
    case DType::kF32:
      return Pack(proto.float_data(), dtype);
    case DType::kF64:
      return Pack(proto.double_data(), dtype);
    case DType::kI64:
      return Pack(proto.int64_data(), dtype);
    case DType::kU32:
    case DType::kU64:
      return Pack(proto.uint64_data(), dtype);
    default:
      return Pack(proto.int32_data(), dtype);
  }
}

// Packed floats, like raw data, have the same bytes in the file as in memory, and need no copy.
Result<SharedBytes> InlineElements(const SharedBytes& bytes, const TensorProto& header,
                                   const std::vector<WireField>& payloads, DType dtype) {
  if (payloads.empty()) return CopyElements(header, dtype);
  const bool are_floats = dtype == DType::kF32 && header.float_data().empty();
  if (payloads.size() == 1 &&
      (payloads[0].number == TensorProto::kRawDataFieldNumber || are_floats)) {
    return payloads[0].payload;
  }
  TensorProto whole;
  GRANARY_TRY(ParseExcept(bytes, {}, whole));
  return CopyElements(whole, dtype);
}

Result<SharedBytes> ExternalElements(const TensorProto& header, uint64_t size,
                                     ExternalData& external_data) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : header.external_data()) entries[entry.key()] = entry.value();
  return WithContext("external data", external_data.Read(entries, size));
}

SharedBytes ZerosAndOnes(const SharedBytes& bools) {
  std::string bytes(bools.view);
  for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  return SharedBytes::Own(std::move(bytes));
}

Result<TensorData> DecodeData(const SharedBytes& bytes, const TensorProto& header,
                              const std::vector<WireField>& payloads, ExternalData& external_data) {
  if (header.has_segment()) return Fail("tensors in segments are not supported");
  const DType dtype = GRANARY_TRY(DTypeFromOnnx(header.data_type()));
  const Ints shape(header.dims().begin(), header.dims().end());
  const int64_t count = GRANARY_TRY(frontend::CountElements(shape));
  // Codes that are narrower than a byte are packed, except that each of 6 bits has its own int32.
  const bool is_packed = BitSize(dtype) < 8 && (BitSize(dtype) != 6 || header.int32_data().empty());
  const uint64_t size = is_packed ? PackedBytes(dtype, count) : count * ByteSize(dtype);
  const SharedBytes elements = GRANARY_TRY(header.data_location() == TensorProto::EXTERNAL
                                               ? ExternalElements(header, size, external_data)
                                               : InlineElements(bytes, header, payloads, dtype));
  if (elements.view.size() != size) {
    return Fail("it holds {} bytes, but {}[{}] needs {}", elements.view.size(), Name(dtype),
                Join(shape, ", "), size);
  }
  return TensorData{dtype, shape, dtype == DType::kBool ? ZerosAndOnes(elements) : elements,
                    is_packed};
}

}  // namespace

Result<DType> DTypeFromOnnx(int64_t data_type) {
  for (const auto [onnx, dtype] : kElementTypes) {
    if (onnx == data_type) return dtype;
  }
  if (data_type <= TensorProto::UNDEFINED || data_type > TensorProto::DataType_MAX) {
    return Fail("element type {} is unknown", data_type);
  }
  if (data_type == TensorProto::STRING)
    return Fail("element type string is not supported; use numbers, and convert outside the model");
  std::string name = TensorProto::DataType_Name(static_cast<TensorProto::DataType>(data_type));
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return Fail("element type {} is not supported", name);
}

int32_t DTypeToOnnx(DType dtype) {
  return std::ranges::find(kElementTypes, dtype, &ElementType::dtype)->onnx;
}

Result<NamedTensor> DecodeTensor(const SharedBytes& bytes, ExternalData& external_data) {
  TensorProto header;
  const std::vector<WireField> payloads = GRANARY_TRY(ParseExcept(
      bytes, {TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber}, header));
  for (const auto& entry : header.external_data()) {
    if (entry.key() == "location") external_data.Protect(entry.value());
  }
  return NamedTensor{header.name(), DecodeData(bytes, header, payloads, external_data)};
}

std::string EncodeTensor(const TensorData& tensor, std::string_view name) {
  TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(DTypeToOnnx(tensor.dtype));
  proto.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());
  proto.set_raw_data(Packed(tensor).bytes.view);
  return proto.SerializeAsString();
}

}  // namespace granary::onnx_import
