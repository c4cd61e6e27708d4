#include "compiler/weights/tensor_layout.h"

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "compiler/weights/write_weights.h"
#include "ir/expr/simplify.h"
#include "ir/graph/text.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

constexpr std::array kTypes{DType::kI8, DType::kU8, DType::kF16, DType::kF32, DType::kI64};

// No byte is zero, so that elements can be told from padding.
TensorData RandomTensor(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random) {
  std::string bytes(Chunk::Whole(shape).ElementCount() * ByteSize(dtype), '\0');
  for (char& byte : bytes) byte = static_cast<char>(1 + (random() % 255));
  return {dtype, shape, SharedBytes::Own(std::move(bytes))};
}

// Returns what WriteWeights stores for a model that has only this weight.
std::string Written(const TensorData& tensor, const TensorLayout& layout) {
  const std::string text = Format("func {{ %w = weight {}[{}] return %w }}", Name(tensor.dtype),
                                  Join(tensor.shape, ", "));
  WeightsLayout weights{Ok(ParseFunction(text))};
  weights.source.nodes.front().data = tensor;
  weights.tensors.push_back({weights.source.results.front(), layout, 0});

  const std::filesystem::path path = NewTestFolder() / "weights";
  PendingFile file = Ok(PendingFile::Create(path));
  Ok(WriteWeights(weights, layout.StoredBytes(), {}, {&file}));
  Ok(file.Commit());
  const SharedBytes bytes = Ok(MapFile(path));
  return std::string(bytes.view.substr(runtime::kWeightsHeaderBytes, layout.StoredBytes()));
}

// Looks up elements in the file as a kernel does, by the simplified index map. That is every
// element of a small tensor, and a sample of a large one.
void ExpectKernelFindsWhatIsWritten(const TensorData& tensor, Panels panels, std::mt19937& random) {
  SCOPED_TRACE(Format("{}[{}] in {}", Name(tensor.dtype), Join(tensor.shape, ", "), Print(panels)));
  const TensorLayout layout(tensor.dtype, ToShape(tensor.shape), panels);
  const std::string stored = Written(tensor, layout);
  EXPECT_TRUE(PackTensor(tensor, panels).bytes.view == stored);
  EXPECT_EQ(std::ranges::count(stored, '\0'), std::ssize(stored) - std::ssize(tensor.bytes.view));

  Ranges ranges;
  std::vector<Expr> variables;
  for (const int64_t extent : tensor.shape) {
    variables.push_back(Expr::Variable(Format("i{}", variables.size())));
    ranges.DeclareCounter(variables.back().name(), extent);
  }
  const Expr index_map = Simplify(layout.Position(variables), ranges);

  constexpr int64_t kSamples = 300;
  const int64_t count = tensor.ElementCount();
  const int64_t size = ByteSize(tensor.dtype);
  for (int64_t i = 0; i < std::min(count, kSamples); ++i) {
    const int64_t element = count <= kSamples ? i : static_cast<int64_t>(random() % count);
    const std::vector<Expr> indices = Unflatten(element, ToShape(tensor.shape));
    Bindings bindings;
    for (size_t axis = 0; axis < indices.size(); ++axis)
      bindings[variables[axis].name()] = indices[axis];
    const int64_t position = Simplify(Substitute(index_map, bindings)).AsInteger().value();
    ASSERT_EQ(stored.substr(position * size, size), tensor.bytes.view.substr(element * size, size))
        << "element " << element;
  }
}

TEST(TensorLayout, KernelsFindEachElementWhereTheWriterPutsIt) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<int64_t> shape(random() % 5);
    for (int64_t& extent : shape) extent = 1 + (random() % 9);
    if (shape.size() >= 2 && random() % 2 == 0) shape.end()[-2] = 4 * (1 + (random() % 3));
    const int64_t width = shape.empty() ? 0 : static_cast<int64_t>(random() % 12);
    const TensorData tensor = RandomTensor(kTypes[seed % kTypes.size()], shape, random);
    const int64_t interleave = width > 0 && shape.size() >= 2 ? 1 << (random() % 3) : 1;
    ExpectKernelFindsWhatIsWritten(tensor, {width, interleave}, random);
  }
}

TEST(TensorLayout, HoldsForPanelsLargerThanTheWritersBuffer) {
  std::mt19937 random(1);
  ExpectKernelFindsWhatIsWritten(RandomTensor(DType::kI8, {20004, 70}, random), {64, 4}, random);
  ExpectKernelFindsWhatIsWritten(RandomTensor(DType::kF32, {3, 9001, 37}, random), {32}, random);
}

TEST(TensorLayout, InterleavesRowsAndPadsTheLastOnes) {
  EXPECT_EQ(TensorLayout(DType::kI8, {3, 8, 5}, {2, 4}).StoredShape(), (Shape{3, 3, 2, 2, 4}));
  EXPECT_EQ(TensorLayout(DType::kI8, {7, 5}, {2, 2}).StoredShape(), (Shape{3, 4, 2, 2}));
  EXPECT_EQ(Describe(TensorLayout(DType::kI8, {8, 5}, {2, 4})), " in panels of 2 by 4");
  EXPECT_EQ(Describe(TensorLayout(DType::kF32, {8, 5}, {2})), " in panels of 2");
}

TEST(TensorLayout, KnowsWhichReshapesKeepThePackedBytes) {
  const std::vector<std::vector<int64_t>> shapes{
      {24, 6}, {3, 8, 6}, {4, 6, 6}, {12, 2, 6}, {16, 9}};
  std::mt19937 random(1);
  for (const DType dtype : kTypes) {
    for (const std::vector<int64_t>& from : shapes) {
      const TensorData tensor = RandomTensor(dtype, from, random);
      const Panels panels{4, AreDotFactors(dtype, dtype) ? DotLength(dtype) : 1};
      for (const std::vector<int64_t>& into : shapes) {
        EXPECT_EQ(ReshapeKeepsPanels(dtype, ToShape(from), ToShape(into)),
                  PackTensor(tensor, panels).bytes.view ==
                      PackTensor({dtype, into, tensor.bytes}, panels).bytes.view);
      }
    }
  }
}

}  // namespace
}  // namespace granary
