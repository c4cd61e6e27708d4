// Pools and transposed convolutions are expanded in several ways, by their sizes. These tests
// compare each way with the operator's definition, on seeded attributes. The data are small
// integers, so that every sum is exact.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "compiler/onnx/testing.h"
#include "support/format.h"
#include "support/testing.h"

namespace granary {
namespace {

using Numbers = std::vector<int64_t>;

class Windows2d : public testing::Test {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Numbers Data(int64_t count, int64_t limit) {
    Numbers data(count);
    std::ranges::generate(data, [&] { return Between(-limit, limit); });
    return data;
  }

  // Expects the same `y` whether the image's extents are static or symbolic.
  static void Expect(const std::string& weights, const std::string& nodes, const Numbers& shape,
                     const Numbers& x, const Numbers& y_shape, const Numbers& y) {
    const std::string fixed = Format("float[{}] x", Join(shape, ","));
    for (const std::string& declared : {fixed, Format("float[1,{},h,w] x", shape[1])}) {
      EXPECT_EQ(Y(19, weights, nodes, {declared, Format("{} = {{{}}}", fixed, Join(x, ","))}),
                Format("f32[{}] {}", Join(y_shape, ","), Join(y, " ")))
          << declared << " " << nodes;
    }
  }

 private:
  std::mt19937 random_{1};
};

TEST_F(Windows2d, ALargePoolIsTheReductionOfEachWindow) {
  for (int round = 0; round < 12; ++round) {
    const bool is_max = round % 2 == 0;
    const Numbers window{round < 4 ? Between(5, 7) : Between(1, 2),
                         round < 4 ? Between(7, 9) : Between(60, 125)};
    const int64_t step = Between(1, 2);
    const int64_t dilation = Between(1, 2);
    const int64_t pad = Between(0, 4);
    const int64_t reach = ((window[1] - 1) * dilation) + 1;
    const Numbers shape{1, 1, window[0] + 1,
                        reach + Between(0, 9) + (round % 3 == 0 ? 0 : 3 * reach)};
    const Numbers y_shape{1, 1, 2, ((shape[3] + pad - reach) / step) + 1};
    const Numbers x = Data(shape[2] * shape[3], is_max ? 900 : 3);
    Numbers y;
    for (int64_t at = 0; at < 2 * y_shape[3]; ++at) {
      int64_t total = is_max ? std::numeric_limits<int64_t>::min() : 0;
      for (int64_t tap = 0; tap < window[0] * window[1]; ++tap) {
        const int64_t column = (at % y_shape[3] * step) + (tap % window[1] * dilation) - pad;
        if (column < 0) continue;
        const int64_t term = x[(((at / y_shape[3]) + (tap / window[1])) * shape[3]) + column];
        total = is_max ? std::max(total, term) : total + std::abs(term);
      }
      y.push_back(total);
    }
    Expect("",
           Format("y = {}kernel_shape=[{}], strides=[1,{}], dilations=[1,{}], pads=[0,{},0,0]>(x)",
                  is_max ? "MaxPool<" : "LpPool<p=1, ", Join(window, ","), step, dilation, pad),
           shape, x, y_shape, y);
  }
}

TEST_F(Windows2d, ATransposedConvolutionAddsAPatchForEachInput) {
  for (int round = 0; round < 40; ++round) {
    const int64_t groups = Between(1, 2);
    const int64_t inputs = Between(1, 2);
    const int64_t outputs = Between(1, 2);
    Numbers shape{1, groups * inputs};
    Numbers y_shape{1, groups * outputs};
    Numbers window;
    Numbers steps;
    Numbers dilations;
    Numbers before;
    Numbers after;
    Numbers extra;
    for (int axis = 0; axis < 2; ++axis) {
      shape.push_back(Between(1, 4));
      steps.push_back(Between(1, 3));
      window.push_back(round % 4 == 0 ? Between(1, 4) : steps[axis] * Between(1, 2));
      dilations.push_back(round % 4 == 0 || steps[axis] == 1 ? Between(1, 2) : 1);
      extra.push_back(Between(0, steps[axis] - 1));
      const int64_t whole = ((shape.back() - 1) * steps[axis]) +
                            ((window[axis] - 1) * dilations[axis]) + 1 + extra[axis];
      before.push_back(Between(0, whole - 1));
      after.push_back(Between(0, (whole - 1 - before[axis]) / 2));
      y_shape.push_back(whole - before[axis] - after[axis]);
    }
    const int64_t taps = window[0] * window[1];
    const int64_t area = shape[2] * shape[3];
    const Numbers x = Data(shape[1] * area, 5);
    const Numbers w = Data(shape[1] * outputs * taps, 5);
    Numbers y(y_shape[1] * y_shape[2] * y_shape[3]);
    for (int64_t i = 0; i < std::ssize(w); ++i) {
      const int64_t input = i / taps / outputs;
      const int64_t output = (input / inputs * outputs) + (i / taps % outputs);
      for (int64_t pixel = 0; pixel < area; ++pixel) {
        const int64_t row =
            (pixel / shape[3] * steps[0]) + (i % taps / window[1] * dilations[0]) - before[0];
        const int64_t column =
            (pixel % shape[3] * steps[1]) + (i % window[1] * dilations[1]) - before[1];
        if (row >= 0 && row < y_shape[2] && column >= 0 && column < y_shape[3])
          y[(((output * y_shape[2]) + row) * y_shape[3]) + column] +=
              w[i] * x[(input * area) + pixel];
      }
    }
    Expect(Format("float[{},{},{}] w = {{{}}}", shape[1], outputs, Join(window, ","), Join(w, ",")),
           Format("y = ConvTranspose<group={}, strides=[{}], dilations=[{}], pads=[{},{}], "
                  "output_padding=[{}]>(x, w)",
                  groups, Join(steps, ","), Join(dilations, ","), Join(before, ","),
                  Join(after, ","), Join(extra, ",")),
           shape, x, y_shape, y);
  }
}

}  // namespace
}  // namespace granary
