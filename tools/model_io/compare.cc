#include "tools/model_io/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace granary {
namespace {

// Zero-extended, because every host is little-endian.
uint64_t BitsAt(const TensorData& tensor, int64_t index) {
  const int64_t size = ByteSize(tensor.dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes.view.data() + (index * size), size);
  return bits;
}

double FloatAt(const TensorData& tensor, int64_t index) {
  const uint64_t bits = BitsAt(tensor, index);
  switch (tensor.dtype) {
    case DType::kF16:
      return static_cast<double>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
    case DType::kBF16:
      return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case DType::kF32:
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    default:
      return std::bit_cast<double>(bits);
  }
}

std::string TextAt(const TensorData& tensor, int64_t index) {
  if (tensor.dtype == DType::kF64) return Format("{}", FloatAt(tensor, index));
  if (IsFloat(tensor.dtype)) return Format("{}", static_cast<float>(FloatAt(tensor, index)));
  const uint64_t bits = BitsAt(tensor, index);
  if (!IsSigned(tensor.dtype)) return std::to_string(bits);
  const int64_t unused_bits = 64 - (8 * ByteSize(tensor.dtype));
  return std::to_string(static_cast<int64_t>(bits << unused_bits) >> unused_bits);
}

std::string DescribeMismatch(const TensorData& actual, const TensorData& expected, int64_t index) {
  std::vector<int64_t> position(expected.shape.size());
  int64_t rest = index;
  for (size_t axis = position.size(); axis-- > 0; rest /= expected.shape[axis]) {
    position[axis] = rest % expected.shape[axis];
  }
  return Format("element [{}] is {}, expected {}", Join(position, ", "), TextAt(actual, index),
                TextAt(expected, index));
}

double Distance(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const double distance = std::abs(actual - expected);
  return std::isnan(distance) ? std::numeric_limits<double>::infinity() : distance;
}

Result<double> CompareFloats(const TensorData& actual, const TensorData& expected,
                             double tolerance) {
  double magnitude = 0;
  double worst = 0;
  int64_t worst_index = 0;
  for (int64_t index = 0, count = expected.ElementCount(); index < count; ++index) {
    const double wanted = FloatAt(expected, index);
    if (std::isfinite(wanted)) magnitude = std::max(magnitude, std::abs(wanted));
    if (const double distance = Distance(FloatAt(actual, index), wanted); distance > worst) {
      worst = distance;
      worst_index = index;
    }
  }
  if (worst == 0) return 0.0;
  const double fraction = worst / magnitude;
  if (std::isinf(fraction)) return Fail("{}", DescribeMismatch(actual, expected, worst_index));
  if (fraction <= tolerance) return fraction;
  return Fail("{}: off by {:.3g} of the largest expected value, and the tolerance is {:g}",
              DescribeMismatch(actual, expected, worst_index), fraction, tolerance);
}

}  // namespace

Result<double> Compare(const TensorData& actual, const TensorData& expected, double tolerance) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) {
    return Fail("the tensor is {}[{}], expected {}[{}]", Name(actual.dtype),
                Join(actual.shape, ", "), Name(expected.dtype), Join(expected.shape, ", "));
  }
  GRANARY_CHECK(actual.bytes.view.size() == expected.bytes.view.size());
  if (IsFloat(expected.dtype)) return CompareFloats(actual, expected, tolerance);

  const std::string_view bytes = actual.bytes.view;
  const auto* const different = std::ranges::mismatch(bytes, expected.bytes.view).in1;
  if (different == bytes.end()) return 0.0;
  const int64_t index = (different - bytes.begin()) / ByteSize(actual.dtype);
  return Fail("{}", DescribeMismatch(actual, expected, index));
}

}  // namespace granary
