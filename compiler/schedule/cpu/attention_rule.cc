#include "compiler/schedule/cpu/attention_rule.h"

#include <algorithm>

namespace granary {
namespace {

// With an eighth of the registers in each row, this many rows leave room for both factors.
constexpr int64_t kTileRows = 6;
// Each block of rows packs all keys and values again, which then takes a few percent of its time.
constexpr int64_t kRowBlock = 64;
// A block's packed keys and values stay in L2, together with the rows' queries and sums.
constexpr int64_t kPackedBytes = int64_t{128} << 10;
constexpr int64_t kKeyUnit = 64;
constexpr int64_t kMaxBlockKeys = 384;
// Up to here, a dot product for each row and key costs less than transposing the keys.
constexpr int64_t kFewRows = 8;
// A streamed block stays in L1 while the next one is prefetched.
constexpr int64_t kStreamedBytes = int64_t{16} << 10;
constexpr int64_t kStreamedKeyUnit = 16;
// A shorter part does not repay merging it.
constexpr int64_t kPartKeys = 64;

}  // namespace

AttentionTiling ChooseAttentionTiling(const AttentionView& view, const Target& target) {
  const int64_t element_bytes = ByteSize(view.dtype());
  const int64_t key_bytes =
      std::max<int64_t>(Volume({{"", view.depth()}}) + Volume({{"", view.columns()}}), 1) *
      element_bytes;
  return {
      .lanes = target.vector_bytes / element_bytes,
      .vectors = target.vector_registers / 8,
      .rows = kTileRows,
      .row_block = kRowBlock,
      .block_keys =
          std::clamp(kPackedBytes / key_bytes / kKeyUnit * kKeyUnit, kKeyUnit, kMaxBlockKeys),
      .few_rows = kFewRows,
      .streamed_keys = std::clamp(kStreamedBytes / key_bytes / kStreamedKeyUnit * kStreamedKeyUnit,
                                  kStreamedKeyUnit, kKeyUnit),
      .part_keys = kPartKeys};
}

}  // namespace granary
