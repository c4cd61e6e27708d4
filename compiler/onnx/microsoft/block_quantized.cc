// Products and gathers whose weights alone are quantised, in blocks.
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/dequantize.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/microsoft/experts.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/matrix.h"

namespace granary::onnx_import {
namespace {

constexpr int64_t kByteBits = 8;
// The other levels permit 16-bit floats at most, and none demands less precision than float32.
constexpr int64_t kInt8AccuracyLevel = 4;

// A product's weights have `rows` of `depth` codes: one row for each column of the result.
struct WeightSizes {
  int64_t rows;
  int64_t depth;
  int64_t block;
};

Result<WeightSizes> ReadWeightSizes(NodeReader& node) {
  const WeightSizes sizes = {GRANARY_TRY(node.RequiredAttribute<int64_t>("N")),
                             GRANARY_TRY(node.RequiredAttribute<int64_t>("K")),
                             GRANARY_TRY(node.RequiredAttribute<int64_t>("block_size"))};
  GRANARY_TRY(WithContext("N and K", CountElements(std::array{sizes.rows, sizes.depth})));
  if (sizes.block < 1 || sizes.block > kMaxElements)
    return Fail("block_size cannot be {}", sizes.block);
  return sizes;
}

Result<int64_t> ReadBits(NodeReader& node, std::string_view name = "bits", int64_t fallback = 4) {
  const int64_t bits = node.Int(name, fallback);
  if (bits == 2 || bits == 4 || bits == kByteBits) return bits;
  return Fail("{}={} is not supported, only 2, 4 and 8", name, bits);
}

// Packed codes are unsigned, and by default stand for the numbers around zero.
Result<Value> MiddleCode(GraphBuilder& builder, int64_t bits) {
  return Number(builder, DType::kF32, 1 << (bits - 1));
}

// Older quantisers flatten scales and zero points.
Result<Value> AsMatrix(std::string_view name, const Value& x, const Expr& rows,
                       const Expr& columns) {
  const Shape given = x.rank() == 1 ? Shape{rows * columns} : Shape{rows, columns};
  return Reshape(WithContext(name, EnsureShape(x, given)), {rows, columns});
}

// Gives each code a block of its own, with the parameters of the block that `groups` names for it.
Result<BlockQuantization> Regrouped(BlockQuantization quantization, const Value& groups) {
  const auto [bits, depth, is_high_first] = *quantization.packing;
  const Expr blocks = quantization.scales.shape[1];
  // The list may also cover the codes that pad the last block.
  const bool is_padded = groups.shape == Shape{blocks * quantization.block};
  const Result<Value> listed =
      is_padded ? SliceAxis(groups, 0, 0, depth) : EnsureShape(groups, {depth});
  const Result<Value> chosen = WithContext("g_idx", CheckIndices(listed, blocks));
  quantization.block = 1;
  quantization.scales = GRANARY_TRY(Take(quantization.scales, chosen, 1));
  if (const Value given = *quantization.zero_points; given.rank() > 0) {
    const Result<Value> unpacked =
        given.dtype == DType::kU8 ? UnpackCodes(given, 1, {bits, blocks}) : given;
    quantization.zero_points = GRANARY_TRY(Take(Cast(unpacked, DType::kF32), chosen, 1));
  }
  return quantization;
}

enum NBitsInputs : uint8_t { kA, kB, kScales, kZeroPoints, kGroups, kBias };

// Returns the weights of a MatMulNBits as [rows, depth].
Result<Value> ReadNBitsWeights(NodeReader& node, const WeightSizes& sizes, int64_t bits) {
  const auto [rows, depth, block] = sizes;
  if (block * bits % kByteBits != 0)
    return Fail("a block of {} codes does not fill whole bytes", block);
  const Expr blocks = CeilDiv(depth, block);
  const auto bytes_for = [&](const Expr& codes) { return CeilDiv(codes, kByteBits / bits); };
  const Result<Value> given =
      WithContext("B", EnsureShape(node.Input(kB), {rows, blocks, bytes_for(block)}));
  const Value padded = GRANARY_TRY(Reshape(given, {rows, blocks * bytes_for(block)}));

  BlockQuantization quantization{
      .axis = 1,
      .block = block,
      .scales = GRANARY_TRY(AsMatrix("scales", node.Input(kScales), rows, blocks)),
      .zero_points = GRANARY_TRY(MiddleCode(node.builder, bits)),
      .packing = Packing{bits, depth},
      .admits_int8 = node.Int("accuracy_level", 0) == kInt8AccuracyLevel};
  if (const std::optional<Value> zero_points = node.OptionalInput(kZeroPoints)) {
    const Expr columns = zero_points->dtype == DType::kU8 ? bytes_for(blocks) : blocks;
    quantization.zero_points = GRANARY_TRY(AsMatrix("zero_points", *zero_points, rows, columns));
  }
  if (const std::optional<Value> groups = node.OptionalInput(kGroups)) {
    quantization = GRANARY_TRY(Regrouped(quantization, *groups));
  }
  return Dequantize(SliceAxis(padded, 1, 0, bytes_for(depth)), quantization);
}

// An empty B stands for a projection that is left out, such as an adapter that is not in use.
Result<Value> OmittedProduct(NodeReader& node, int64_t columns) {
  for (const size_t unused : {kScales, kZeroPoints, kGroups}) node.OptionalInput(unused);
  node.Int("accuracy_level", 0);
  Shape shape = node.Input(kA).shape;
  if (shape.empty()) return Mismatch("A cannot be a scalar");
  shape.back() = columns;
  return Broadcast(Number(node.builder, DType::kF32, 0), shape);
}

Result<Value> ImportMatMulNBits(NodeReader& node) {
  const WeightSizes sizes = GRANARY_TRY(ReadWeightSizes(node));
  const int64_t bits = GRANARY_TRY(ReadBits(node));
  GRANARY_TRY(RefuseFeature(node, "weight_prepacked"));
  if (const Value b = node.Input(kB); b.rank() == 3 && ElementCount(b.shape) == 0)
    return AddBias(OmittedProduct(node, sizes.rows), node, kBias);
  const Value weights = GRANARY_TRY(Transpose(ReadNBitsWeights(node, sizes, bits), {1, 0}));
  return AddBias(MatMul(node.Input(kA), weights), node, kBias);
}

// The values of bitsandbytes' 4-bit codes, in the order of the attribute quant_type.
constexpr std::array<std::array<float, 16>, 2> kBnb4Codebooks = {{
    // FP4 is a float with a sign and two exponent bits, divided by its largest value.
    {0, 0.0625F / 12, 8.0F / 12, 1, 4.0F / 12, 6.0F / 12, 2.0F / 12, 3.0F / 12,  //
     -0.0F, -0.0625F / 12, -8.0F / 12, -1, -4.0F / 12, -6.0F / 12, -2.0F / 12, -3.0F / 12},
    // NF4 has quantiles of the normal distribution (Dettmers et al., "QLoRA", 2023).
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

Result<Value> ImportMatMulBnb4(NodeReader& node) {
  const auto [rows, depth, block] = GRANARY_TRY(ReadWeightSizes(node));
  const int64_t type = GRANARY_TRY(node.RequiredAttribute<int64_t>("quant_type"));
  if (type < 0 || type >= std::ssize(kBnb4Codebooks)) {
    return Fail("quant_type={} is not supported, only 0 and 1", type);
  }
  node.Flag("training_mode");  // It changes no result.
  const std::vector<float> levels(std::from_range, kBnb4Codebooks[type]);
  const Value codebook =
      GRANARY_TRY(Weight(node.builder, TensorData::Of(DType::kF32, {std::ssize(levels)}, levels)));
  const Value scales = GRANARY_TRY(
      WithContext("absmax", EnsureShape(Flat(node.Input(2)), {CeilDiv(rows * depth, block)})));
  const Result<Value> bytes =
      WithContext("B", EnsureShape(Flat(node.Input(1)), {CeilDiv(rows * depth, 2)}));
  // Blocks and bytes may run on from one row into the next, and the weights are then one long line.
  const int64_t lines = depth % block == 0 && depth % 2 == 0 ? rows : 1;
  const int64_t length = lines == rows ? depth : rows * depth;
  const Result<Value> decoded =
      Dequantize(Reshape(bytes, {lines, CeilDiv(length, 2)}),
                 {.axis = 1,
                  .block = block,
                  .scales = GRANARY_TRY(Reshape(scales, {lines, CeilDiv(length, block)})),
                  .packing = Packing{4, length, true},
                  .codebook = codebook});
  const Result<Value> weights = Reshape(decoded, {rows, depth});
  return MatMul(node.Input(0),
                GRANARY_TRY(node.Flag("transB", true) ? Transpose(weights, {1, 0}) : weights));
}

Result<Value> ReadQuantizedTable(NodeReader& node) {
  const Value data = node.Input(0);
  const int64_t axis = GRANARY_TRY(ResolveAxis(node.Int("quantize_axis", 1), data.rank()));
  BlockQuantization quantization{
      .axis = axis,
      .block = node.Int("block_size", 128),
      .scales = GRANARY_TRY(OfRank(node.Input(2), data.rank(), "scales")),
      .zero_points = node.OptionalInput(3)};
  if (quantization.zero_points && quantization.zero_points->dtype != data.dtype) {
    return Fail("the zero points of {} cannot be {}", Name(data.dtype),
                Name(quantization.zero_points->dtype));
  }
  if (quantization.block == 0) quantization.block = kMaxElements;  // The whole axis is one block.
  const int64_t bits = GRANARY_TRY(ReadBits(node));
  if (data.dtype == DType::kU8) {
    if (axis != data.rank() - 1)
      return Fail("uint8 data is supported only with the last quantize_axis");
    quantization.packing = {bits, data.shape[axis] * (kByteBits / bits)};
    if (!quantization.zero_points)
      quantization.zero_points = GRANARY_TRY(MiddleCode(node.builder, bits));
  }
  return Dequantize(data, quantization);
}

// Unlike Gather, this gives zeros for an index that is out of range.
Result<Value> ImportGatherBlockQuantized(NodeReader& node) {
  const Value table = GRANARY_TRY(ReadQuantizedTable(node));
  const int64_t axis = GRANARY_TRY(ResolveAxis(node.Int("gather_axis", 0), table.rank()));
  const Value given = node.Input(1);
  if (!IsSigned(given.dtype)) return Fail("indices cannot be {}", Name(given.dtype));
  const Result<Value> indices = Cast(given, DType::kI64);
  const Expr& extent = table.shape[axis];
  const Result<Value> nearest =
      Clamp(indices, Integer(node.builder, 0 - extent), Integer(node.builder, extent - 1));
  const Result<Value> is_inside =
      InsertAxes(Apply(Op::kEqual, {indices, nearest}),
                 AxisRange(given.rank(), given.rank() + table.rank() - axis - 1));
  return Apply(Op::kSelect, {is_inside, Take(table, nearest, axis), 0.0});
}

// Reads layer 1 or 2 of a QMoE. Scales of rank 2 are one for each row, and then the zero points are
// packed across the rows.
Result<ExpertLayer> ReadExpertLayer(NodeReader& node, size_t layer) {
  const size_t index = (3 * layer) - 1;  // The weights are followed by their scales and their bias.
  const int64_t common_bits = GRANARY_TRY(ReadBits(node, "expert_weight_bits"));
  const int64_t bits =
      GRANARY_TRY(ReadBits(node, Format("fc{}_expert_weight_bits", layer), common_bits));
  const Value codes = GRANARY_TRY(OfRank(RequiredInput(node, index), 3, "the experts' weights"));
  BlockQuantization quantization{.axis = 2,
                                 .block = node.Int("block_size", 0),
                                 .scales = GRANARY_TRY(RequiredInput(node, index + 1)),
                                 .zero_points = node.OptionalInput(10 + layer),
                                 .packing = Packing{bits, codes.shape[2] * (kByteBits / bits)}};
  auto& [axis, block, scales, zero_points, packing, codebook, admits_int8] = quantization;
  if (scales.rank() == 2) {
    block = kMaxElements;
    scales = GRANARY_TRY(InsertAxes(scales, {2}));
    if (zero_points) {
      const Result<Value> unpacked =
          UnpackCodes(OfRank(*zero_points, 2, "the zero points"), 1, {bits, codes.shape[1]});
      zero_points = GRANARY_TRY(InsertAxes(Cast(unpacked, DType::kF32), {2}));
    }
  }
  if (!zero_points) zero_points = GRANARY_TRY(MiddleCode(node.builder, bits));
  return ExpertLayer{GRANARY_TRY(Dequantize(codes, quantization)), node.OptionalInput(index + 2)};
}

Result<Value> ImportQMoe(NodeReader& node) {
  GRANARY_TRY(node.Choice("quant_type", {"int"}));
  node.Int("accuracy_level", 0);
  // By default the layout depends on the provider, and that of the CPU is the plain one.
  if (node.Int("weights_prepacked", -1) > 0) return Fail("weights_prepacked is not supported");
  const ExpertLayer first = GRANARY_TRY(ReadExpertLayer(node, 1));
  return MixExperts(node, first, GRANARY_TRY(ReadExpertLayer(node, 2)));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"GatherBlockQuantized", 1, 3, ImportGatherBlockQuantized},
    {"MatMulBnb4", 1, 3, ImportMatMulBnb4},
    {"MatMulNBits", 1, 3, ImportMatMulNBits, "2, 4 or 8 bits; no weight_prepacked"},
    {"QMoE", 1, 3, ImportQMoe,
     "as MoE; integers of 2, 4 or 8 bits in the CPU's layout; no router_weights"},
});

}  // namespace

OperatorFamily BlockQuantizedOperators() {
  return {"Weights quantised in blocks", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
