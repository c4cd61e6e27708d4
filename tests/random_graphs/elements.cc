#include "tests/random_graphs/elements.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "ir/expr/scalar.h"

namespace granary {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNoise = 1e-6;
// An element may be off by this share of itself or of 1, and by this multiple of the noise in it.
constexpr double kTolerance = 2e-5;
constexpr double kNoiseFactor = 16;

double At(const TensorData& tensor, int64_t index) {
  return ReadScalar(tensor.dtype, tensor.bytes.view, index).real();
}

double Distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? kInfinity : std::abs(a - b);
}

// Numbers near 1, which repeat along the symbolic axes.
TensorData NoiseFor(const Shape& shape, std::mt19937& random) {
  std::vector<int64_t> extents;
  int64_t count = 1;
  for (const Expr& extent : shape) count *= extents.emplace_back(extent.AsInteger().value_or(1));
  std::vector<float> factors(count);
  for (float& factor : factors) {
    factor = static_cast<float>(1 + std::uniform_real_distribution(-kNoise, kNoise)(random));
  }
  return TensorData::Of(DType::kF32, std::move(extents), factors);
}

}  // namespace

void InjectSpecialValues(std::vector<TensorData>& tensors, SpecialValues kind,
                         std::mt19937& random) {
  constexpr std::array kOutliers = {1e3, -1e4, 1e6};
  constexpr std::array kNotFinite = {kInfinity, -kInfinity,
                                     std::numeric_limits<double>::quiet_NaN()};
  for (TensorData& tensor : tensors) {
    const int64_t count = tensor.ElementCount();
    if (kind == SpecialValues::kNone || tensor.shape.empty() || count == 0) continue;
    std::string bytes(tensor.bytes.view);
    const auto put = [&](double value) {
      WriteScalar(tensor.dtype, bytes.data(), random() % count, Scalar::Real(value));
    };
    const bool is_finite = kind == SpecialValues::kOutliersAndZeros;
    for (int64_t zeros = is_finite ? random() % count : 0; zeros > 0; --zeros) put(0);
    put((is_finite ? kOutliers : kNotFinite)[random() % kOutliers.size()]);
    tensor.bytes = SharedBytes::Own(std::move(bytes));
  }
}

Function WithNoise(const Function& function, std::mt19937& random) {
  Function noisy;
  std::vector<NodeId> renumbered;
  for (Node node : function.nodes) {
    const StructInfo info = node.info;
    for (NodeId& input : node.inputs) input = renumbered[input];
    NodeId id = Must(noisy.Add(std::move(node)));
    if (info.kind == StructInfo::Kind::kTensor && info.dtype == DType::kF32) {
      const NodeId noise =
          Must(noisy.Add({.op = Op::kWeight, .data = NoiseFor(info.shape, random)}));
      id = Must(noisy.Add({.op = Op::kMul, .inputs = {id, noise}}));
    }
    renumbered.push_back(id);
  }
  for (const NodeId result : function.results) noisy.results.push_back(renumbered[result]);
  return noisy;
}

Result<int64_t> CompareWithNoise(const TensorData& actual, const TensorData& expected,
                                 std::span<const TensorData> noisy) {
  if (actual.shape != expected.shape) {
    return Fail("the shape is [{}], expected [{}]", Join(actual.shape, ", "),
                Join(expected.shape, ", "));
  }
  int64_t compared = 0;
  for (int64_t index = 0; index < expected.ElementCount(); ++index) {
    const double wanted = At(expected, index);
    double noise = 0;
    for (const TensorData& copy : noisy) noise = std::max(noise, Distance(At(copy, index), wanted));
    if (noise == kInfinity) continue;
    const double size = std::isfinite(wanted) ? std::max(std::abs(wanted), 1.0) : 0;
    const double limit = (kTolerance * size) + (kNoiseFactor * noise);
    if (Distance(At(actual, index), wanted) > limit) {
      return Fail("element {} is {}, expected {} within {}", index, At(actual, index), wanted,
                  limit);
    }
    ++compared;
  }
  return compared;
}

}  // namespace granary
