// The floating-point primitives against direct loops, on seeded shapes and values.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numbers>
#include <random>

#include "compiler/lower/evaluate.h"
#include "support/testing.h"

namespace granary {
namespace {

using Reals = std::vector<double>;

struct Array {
  std::vector<int64_t> shape;
  Reals values;

  double operator[](auto... at) const {
    int64_t position = 0;
    size_t axis = 0;
    ((position = (position * shape[axis++]) + at), ...);
    return values.at(position);
  }
};

// Calls `visit` with every pair below (rows, columns), in row-major order.
void ForEach(int64_t rows, int64_t columns, auto visit) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) visit(row, column);
  }
}

double Sum(int64_t count, auto term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

void ExpectValue(const Node& node, const std::vector<Array>& inputs, const Reals& expected) {
  std::vector<TensorData> data;
  data.reserve(inputs.size());
  for (const Array& input : inputs)
    data.push_back(TensorData::Of(DType::kF64, input.shape, input.values));
  const TensorData result = Ok(Evaluate(node, data));
  Reals actual(result.ElementCount());
  std::memcpy(actual.data(), result.bytes.view.data(), result.bytes.view.size());
  EXPECT_THAT(actual, testing::Pointwise(testing::NanSensitiveDoubleNear(1e-12), expected))
      << Name(node.op);
}

class Definition : public testing::TestWithParam<int> {
 protected:
  int64_t Between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }

  Array Random(const std::vector<int64_t>& shape) {
    Array array{shape, Reals(ElementCount(ToShape(shape)).value().integer)};
    for (double& value : array.values) value = static_cast<double>(Between(-64, 64)) / 32;
    return array;
  }

  // Over two spatial axes, of at least 5 each.
  Attributes RandomSlide() {
    return {.window = {Between(1, 3), Between(1, 3)},
            .steps = {Between(1, 3), Between(1, 3)},
            .dilations = {Between(1, 2), Between(1, 2)},
            .before = {Between(0, 2), Between(0, 2)},
            .after = {Between(0, 2), Between(0, 2)}};
  }

 private:
  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
};

// A place in the window that is not padding, and the pixel under it.
struct Tap {
  int64_t offset;
  int64_t pixel;
};

// The taps of each window along one spatial axis.
std::vector<std::vector<Tap>> Windows(const Attributes& sliding, size_t axis, int64_t extent) {
  std::vector<std::vector<Tap>> windows;
  const int64_t reach = (sliding.window[axis] - 1) * sliding.dilations[axis];
  const int64_t end = extent + sliding.after[axis].value().integer;
  for (int64_t start = -sliding.before[axis].value().integer; start + reach < end;
       start += sliding.steps[axis]) {
    std::vector<Tap>& taps = windows.emplace_back();
    for (int64_t offset = 0; offset < sliding.window[axis]; ++offset) {
      const int64_t pixel = start + (offset * sliding.dilations[axis]);
      if (pixel >= 0 && pixel < extent) taps.push_back({offset, pixel});
    }
  }
  return windows;
}

// Each output is `initial`, updated by step(so far, image, row, column, channel) for each tap.
Reals Slide(const Array& x, const Attributes& sliding, int64_t channels, double initial,
            auto step) {
  const auto rows = Windows(sliding, 0, x.shape[1]);
  const auto columns = Windows(sliding, 1, x.shape[2]);
  Reals outputs;
  ForEach(x.shape[0], std::ssize(rows), [&](int64_t image, int64_t i) {
    ForEach(std::ssize(columns), channels, [&](int64_t j, int64_t channel) {
      double& value = outputs.emplace_back(initial);
      for (const Tap row : rows[i]) {
        for (const Tap column : columns[j]) value = step(value, image, row, column, channel);
      }
    });
  });
  return outputs;
}

TEST_P(Definition, Conv) {
  Attributes sliding = RandomSlide();
  sliding.groups = Between(1, 3);
  const int64_t depth = Between(1, 3);
  const int64_t width = Between(1, 3);
  const Array x = Random({Between(1, 2), Between(5, 7), Between(5, 7), sliding.groups * depth});
  const Array filter =
      Random({sliding.window[0], sliding.window[1], depth, sliding.groups * width});
  const Reals expected =
      Slide(x, sliding, sliding.groups * width, 0,
            [&](double sum, int64_t image, Tap row, Tap column, int64_t output) {
              return sum + Sum(depth, [&](int64_t k) {
                       return x[image, row.pixel, column.pixel, (output / width * depth) + k] *
                              filter[row.offset, column.offset, k, output];
                     });
            });
  sliding.window.clear();
  ExpectValue({.op = Op::kConv, .attributes = sliding}, {x, filter}, expected);
}

TEST_P(Definition, Pools) {
  const Attributes sliding = RandomSlide();
  const Array x = Random({Between(1, 2), Between(5, 7), Between(5, 7), Between(1, 3)});
  const auto pool = [&](double initial, auto combine) {
    return Slide(x, sliding, x.shape[3], initial,
                 [&](double so_far, int64_t image, Tap row, Tap column, int64_t channel) {
                   return combine(so_far, x[image, row.pixel, column.pixel, channel]);
                 });
  };
  ExpectValue({.op = Op::kSumPool, .attributes = sliding}, {x}, pool(0, std::plus()));
  ExpectValue({.op = Op::kMaxPool, .attributes = sliding}, {x}, pool(-HUGE_VAL, std::ranges::max));
}

TEST_P(Definition, MatMulBroadcastsItsBatchAxes) {
  const int64_t depth = Between(1, 4);
  const Array a = Random({Between(1, 3), 1, Between(1, 4), depth});
  const Array b = Random({Between(1, 3), depth, Between(1, 4)});
  Reals expected;
  ForEach(a.shape[0], b.shape[0], [&](int64_t p, int64_t q) {
    ForEach(a.shape[2], b.shape[2], [&](int64_t i, int64_t j) {
      expected.push_back(Sum(depth, [&](int64_t k) { return a[p, 0, i, k] * b[q, k, j]; }));
    });
  });
  ExpectValue({.op = Op::kMatMul}, {a, b}, expected);
}

TEST_P(Definition, Attention) {
  const Array q = Random({2, Between(1, 4), Between(1, 4)});
  const Array k = Random({2, q.shape[2], Between(1, 4)});
  const Array v = Random({2, k.shape[2], Between(1, 4)});
  const Array bias = Random({2, 1, k.shape[2]});
  const Array sink = Random({2, 1, 1});
  Reals expected;
  Reals with_sink;
  ForEach(2, q.shape[1], [&](int64_t head, int64_t i) {
    const auto power = [&](int64_t j) {
      return std::exp(bias[head, 0, j] +
                      Sum(q.shape[2], [&](int64_t d) { return q[head, i, d] * k[head, d, j]; }));
    };
    for (int64_t e = 0; e < v.shape[2]; ++e) {
      const double sum = Sum(k.shape[2], [&](int64_t j) { return power(j) * v[head, j, e]; });
      expected.push_back(sum / Sum(k.shape[2], power));
      with_sink.push_back(sum / (Sum(k.shape[2], power) + std::exp(sink[head, 0, 0])));
    }
  });
  ExpectValue({.op = Op::kAttention}, {q, k, v, bias}, expected);
  ExpectValue({.op = Op::kAttention, .attributes = {.has_sink = true}}, {q, k, v, bias, sink},
              with_sink);
}

TEST_P(Definition, SoftmaxAndLayerNormOverAMiddleAxis) {
  const Array x = Random({Between(1, 3), Between(1, 4), Between(1, 4)});
  const int64_t count = x.shape[1] * x.shape[2];
  Reals softmax;
  Reals normal;
  for (int64_t i = 0; i < x.shape[0]; ++i) {
    const auto element = [&](int64_t p) { return x.values[(i * count) + p]; };
    const auto average = [&](auto term) { return Sum(count, term) / static_cast<double>(count); };
    const double mean = average(element);
    const double variance = average([&](int64_t p) { return std::pow(element(p) - mean, 2); });
    ForEach(x.shape[1], x.shape[2], [&](int64_t j, int64_t k) {
      const auto power = [&](int64_t along) { return std::exp(x[i, along, k]); };
      softmax.push_back(power(j) / Sum(x.shape[1], power));
      normal.push_back((x[i, j, k] - mean) / std::sqrt(variance + 0.25));
    });
  }
  ExpectValue({.op = Op::kSoftmax, .attributes = {.axis = 1}}, {x}, softmax);
  ExpectValue({.op = Op::kLayerNorm, .attributes = {.axis = 1, .epsilon = 0.25}}, {x}, normal);
}

TEST_P(Definition, FunctionsOfOneNumber) {
  const std::map<Op, double (*)(double)> functions{
      {Op::kNeg, [](double x) { return -x; }},
      {Op::kAbs, ::fabs},
      {Op::kFloor, ::floor},
      {Op::kCeil, ::ceil},
      {Op::kRound, ::rint},
      {Op::kSqrt, ::sqrt},
      {Op::kExp, ::exp},
      {Op::kLog, ::log},
      {Op::kSin, ::sin},
      {Op::kCos, ::cos},
      {Op::kTanh, ::tanh},
      {Op::kErf, ::erf},
      {Op::kSigmoid, [](double x) { return (1 + std::tanh(x / 2)) / 2; }},
      {Op::kGelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {Op::kGeluTanh,
       [](double x) {
         return x / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * x * (1 + (0.044715 * x * x))));
       }},
  };
  const Array x = Random({8});
  for (const auto& [op, function] : functions) {
    Reals expected = x.values;
    std::ranges::transform(expected, expected.begin(), function);
    ExpectValue({.op = op}, {x}, expected);
  }
}

TEST_P(Definition, Dequantize) {
  const int64_t bits = int64_t{2} << Between(0, 2);
  const int64_t per_byte = 8 / bits;
  const int64_t count = Between(1, 40);
  const int64_t block = Between(1, 9);
  const int64_t blocks = (count + block - 1) / block;
  const bool descends = Between(0, 1) == 1;
  // Draws `fields` codes, and returns them followed by their packed form.
  const auto draw = [&](int64_t fields) {
    std::vector<int64_t> codes;
    std::vector<uint8_t> bytes((fields + per_byte - 1) / per_byte);
    for (int64_t i = 0; i < fields; ++i) {
      const int64_t place = descends ? per_byte - 1 - (i % per_byte) : i % per_byte;
      bytes[i / per_byte] |= codes.emplace_back(Between(0, (1 << bits) - 1)) << (place * bits);
    }
    return std::pair(codes, TensorData::Of(DType::kU8, {std::ssize(bytes)}, bytes));
  };
  const auto [codes, packed_codes] = draw(count);
  const auto [zero_points, packed_zero_points] = draw(blocks);
  const std::vector<float> scales(std::from_range, Random({blocks}).values);
  std::vector<float> expected(count);
  for (int64_t i = 0; i < count; ++i)
    expected[i] = static_cast<float>(codes[i] - zero_points[i / block]) * scales[i / block];

  const Node node{
      .op = Op::kDequantize,
      .attributes = {.shape = {count}, .block = block, .bits = bits % 8, .descends = descends}};
  const std::vector inputs = {packed_codes, TensorData::Of(DType::kF32, {blocks}, scales),
                              packed_zero_points};
  EXPECT_EQ(Ok(Evaluate(node, inputs)).bytes.view,
            TensorData::Of(DType::kF32, {count}, expected).bytes.view);
}

INSTANTIATE_TEST_SUITE_P(Seeded, Definition, testing::Range(0, 25));

}  // namespace
}  // namespace granary
