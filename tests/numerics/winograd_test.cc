// A direct convolution is the oracle. A filter that is an input, and not a weight, always gets one.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>

#include "tests/numerics/models.h"

namespace granary {
namespace {

constexpr int64_t kChannels = 48;
constexpr int64_t kPixels = 24;  // On each side. So many make Winograd's algorithm pay.
constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Winograd : public testing::Test {
 protected:
  static size_t At(int64_t channel, int64_t y, int64_t x) {
    return (((channel * kPixels) + y) * kPixels) + x;
  }

  // `filter` computes w from w_given, which is uniform in [-1, 1).
  static std::string Graph(std::string_view filter, bool is_direct) {
    return Format(R"((float[1, {0}, {1}, {1}] x, float one, float[{0}, {0}, 3, 3] w_given)
        => (float y) <float limit = {{0.995}}, float zero = {{0.0}}> {{
      is_large = Greater(w_given, limit)
      w = {2}
      varying = Mul(w, one)
      y = Conv<pads=[1, 1, 1, 1]>(x, {3})
    }})",
                  kChannels, kPixels, filter, is_direct ? "varying" : "w");
  }

  std::vector<TensorData> Inputs() const {
    return {Floats({1, kChannels, kPixels, kPixels}, image_), Filled({}, 1)};
  }

  void ExpectAsDirect(std::string_view filter = "Identity(w_given)") const {
    const std::vector<double> direct = RunText(Graph(filter, true), Inputs());
    const std::vector<double> fast = RunText(Graph(filter, false), Inputs());
    for (size_t i = 0; i < direct.size(); ++i) {
      if (std::isfinite(direct[i]) && direct[i] != 0) {
        ASSERT_NEAR(fast[i], direct[i], (1e-3 * std::abs(direct[i])) + 1e-5) << i;
      } else {
        ASSERT_THAT(fast[i], testing::NanSensitiveDoubleEq(direct[i])) << i;
      }
    }
  }

  void Fill(const std::function<float()>& value) { std::ranges::generate(image_, value); }
  float Small() { return std::uniform_real_distribution(-0.1F, 0.1F)(random_); }

  std::mt19937 random_{1};
  std::vector<float> image_ = std::vector<float>(kChannels * kPixels * kPixels);
};

TEST_F(Winograd, IsWhatOrdinaryImagesGet) {
  Fill([&] { return Small(); });
  ExpectAsDirect();
  const auto calls = [&](bool is_direct) {
    return Ok(CompileText(Graph("Identity(w_given)", is_direct)).Profile(Inputs())).size();
  };
  EXPECT_GT(calls(false), calls(true) + 2) << "only Winograd's algorithm takes so many kernels";
}

TEST_F(Winograd, KeepsAnOutlierToTheWindowsThatHoldIt) {
  for (const float outlier : {std::nanf(""), kInfinity, -3.4e38F, -9999.0F, 1e9F, 50.0F, 3.0F}) {
    SCOPED_TRACE(outlier);
    Fill([&] { return Small(); });
    for (int i = 0; i < 3; ++i) image_[random_() % image_.size()] = outlier;
    ExpectAsDirect();
  }
}

TEST_F(Winograd, KeepsWindowsOfZerosAtZero) {
  for (int64_t channel = 0; channel < kChannels; ++channel) {
    for (const int64_t place : {0, 5, 14, 23}) image_[At(channel, place, place)] = 1;
  }
  ExpectAsDirect();
}

TEST_F(Winograd, TakesNoTinyValueForZero) {
  Fill([&] { return random_() % 500 == 0 ? Small() * 1e-25F : 0; });
  const std::vector<double> direct = RunText(Graph("Identity(w_given)", true), Inputs());
  const std::vector<double> fast = RunText(Graph("Identity(w_given)", false), Inputs());
  for (size_t i = 0; i < direct.size(); ++i)
    ASSERT_NEAR(fast[i], direct[i], direct[i] == 0 ? 0 : 1e-32) << i;
}

TEST_F(Winograd, KeepsTheZerosOfASparseFilter) {
  for (int round = 0; round < 8; ++round) {
    Fill([&] { return random_() % 4 == 0 ? Small() : 0; });
    ExpectAsDirect("Where(is_large, w_given, zero)");
  }
}

TEST_F(Winograd, FollowsAnInfiniteWeight) {
  Fill([&] { return Small(); });
  ExpectAsDirect("Div(w_given, zero)");
  Fill([] { return 0; });
  ExpectAsDirect("Div(w_given, zero)");
}

}  // namespace
}  // namespace granary
