#include "tools/model_io/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "ir/encoding.h"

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
  if (IsEncoded(tensor.dtype)) return EncodingOf(tensor.dtype).Decode(bits);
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
  if (!IsBits(tensor.dtype)) return Format("{}", static_cast<float>(FloatAt(tensor, index)));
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

// Computes the scale of each element, as ScaledTolerance describes it. It keeps a histogram of
// binary exponents, so that a large tensor needs no sort.
class Scales {
 public:
  explicit Scales(const TensorData& expected) {
    std::vector<int64_t> counts(kExponents);
    for (int64_t index = 0, count = expected.ElementCount(); index < count; ++index) {
      const double magnitude = std::abs(FloatAt(expected, index));
      if (!std::isfinite(magnitude)) continue;
      const int exponent = ExponentOf(magnitude);
      ++counts[exponent];
      largest_up_to_[exponent] = std::max(largest_up_to_[exponent], magnitude);
    }
    for (int exponent = 1; exponent < kExponents; ++exponent) {
      counts[exponent] += counts[exponent - 1];
      largest_up_to_[exponent] = std::max(largest_up_to_[exponent], largest_up_to_[exponent - 1]);
    }
    // The ordinary magnitude is the first decile, which holds even if a mask fills most of the
    // tensor. Zeros say nothing about the scale, so they are skipped unless they are 99% of the
    // elements.
    const int64_t zeros = counts.front();
    const int64_t last = counts.back() - 1;
    const int64_t rank = std::min(zeros + ((last - zeros) / 10), last * 99 / 100);
    ordinary_ = static_cast<int>(std::ranges::upper_bound(counts, rank) - counts.begin());
  }

  double Largest() const { return largest_up_to_.back(); }

  // `wanted` must be finite.
  double Of(double wanted) const {
    const int reach = std::max(ExponentOf(std::abs(wanted)), ordinary_) + kReach;
    return std::max(largest_up_to_[std::min(reach, kExponents - 1)],
                    std::min(Largest(), kLeastScale));
  }

 private:
  static constexpr int kExponents = 2048;
  static constexpr int kReach = 6;  // Values 64 to 128 times as large still count.
  // The scale's floor. Probabilities near zero carry the rounding errors of numbers near one.
  static constexpr double kLeastScale = 0.1;

  static int ExponentOf(double magnitude) {
    constexpr int kMantissaBits = std::numeric_limits<double>::digits - 1;
    return static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> kMantissaBits);
  }

  std::vector<double> largest_up_to_ = std::vector<double>(kExponents);
  int ordinary_ = 0;  // The exponent of the ordinary magnitude.
};

// Checks everything but the values of floats.
Status CompareExactParts(const TensorData& actual, const TensorData& expected) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) {
    return Fail("the tensor is {}[{}], expected {}[{}]", Name(actual.dtype),
                Join(actual.shape, ", "), Name(expected.dtype), Join(expected.shape, ", "));
  }
  GRANARY_CHECK(actual.bytes.view.size() == expected.bytes.view.size());
  if (IsFloat(expected.dtype)) return {};
  if (IsEncoded(expected.dtype)) {
    // Several bytes may stand for one number, or for NaN.
    for (int64_t index = 0, count = expected.ElementCount(); index < count; ++index) {
      if (Distance(FloatAt(actual, index), FloatAt(expected, index)) != 0)
        return Fail("{}", DescribeMismatch(actual, expected, index));
    }
    return {};
  }

  const std::string_view bytes = actual.bytes.view;
  const auto* const different = std::ranges::mismatch(bytes, expected.bytes.view).in1;
  if (different == bytes.end()) return {};
  const int64_t index = (different - bytes.begin()) / ByteSize(actual.dtype);
  return Fail("{}", DescribeMismatch(actual, expected, index));
}

struct WorstElement {
  int64_t index = 0;
  double error = 0;
};

// Finds the element with the largest error, which is its distance from the expected value divided
// by unit_of(that value). Fails if an error is not finite.
Result<WorstElement> FindWorst(const TensorData& actual, const TensorData& expected, auto unit_of) {
  WorstElement worst;
  for (int64_t index = 0, count = expected.ElementCount(); index < count; ++index) {
    const double wanted = FloatAt(expected, index);
    const double distance = Distance(FloatAt(actual, index), wanted);
    if (distance == 0) continue;
    const double error = std::isinf(distance) ? distance : distance / unit_of(wanted);
    if (!std::isfinite(error)) return Fail("{}", DescribeMismatch(actual, expected, index));
    if (error > worst.error) worst = {index, error};
  }
  return worst;
}

Result<double> CompareWithin(const TensorData& actual, const TensorData& expected, auto allowed) {
  const auto [index, share] = GRANARY_TRY(FindWorst(actual, expected, allowed));
  if (share <= 1) return share;
  return Fail("{} to within {:.3g}", DescribeMismatch(actual, expected, index),
              allowed(FloatAt(expected, index)));
}

}  // namespace

Result<double> CompareElements(const TensorData& actual, const TensorData& expected,
                               const Tolerance& tolerance) {
  GRANARY_TRY(CompareExactParts(actual, expected));
  if (!IsFloat(expected.dtype)) return 0.0;
  if (const auto* own = std::get_if<ElementTolerance>(&tolerance)) {
    return CompareWithin(actual, expected, [own](double wanted) {
      return own->absolute + (own->relative * std::abs(wanted));
    });
  }
  const Scales scales(expected);
  const double fraction = std::get<ScaledTolerance>(tolerance).fraction;
  return CompareWithin(actual, expected,
                       [&](double wanted) { return fraction * scales.Of(wanted); });
}

Result<double> Compare(const TensorData& actual, const TensorData& expected, double tolerance) {
  GRANARY_TRY(CompareExactParts(actual, expected));
  if (!IsFloat(expected.dtype)) return 0.0;
  const double largest = Scales(expected).Largest();
  const auto unit_of = [largest](double /*wanted*/) { return largest; };
  const auto [index, fraction] = GRANARY_TRY(FindWorst(actual, expected, unit_of));
  if (fraction <= tolerance) return fraction;
  return Fail("{}: off by {:.3g} of the largest expected value, and the tolerance is {:g}",
              DescribeMismatch(actual, expected, index), fraction, tolerance);
}

Result<double> RelativeDistance(const TensorData& actual, const TensorData& expected) {
  if (actual.shape != expected.shape || !IsFloat(actual.dtype) || !IsFloat(expected.dtype)) {
    return Fail("it is {}[{}], expected {}[{}]", Name(actual.dtype), Join(actual.shape, ", "),
                Name(expected.dtype), Join(expected.shape, ", "));
  }
  long double errors = 0;
  long double squares = 0;
  for (int64_t i = 0; i < expected.ElementCount(); ++i) {
    const long double own = FloatAt(actual, i);
    const long double wanted = FloatAt(expected, i);
    if (std::isfinite(own) && std::isfinite(wanted)) {
      errors += (own - wanted) * (own - wanted);
      squares += wanted * wanted;
    } else if (own != wanted && !(std::isnan(own) && std::isnan(wanted))) {
      return Fail("element {} is {}, expected {}", i, static_cast<double>(own),
                  static_cast<double>(wanted));
    }
  }
  return errors == 0 ? 0 : static_cast<double>(std::sqrt(errors / squares));
}

}  // namespace granary
