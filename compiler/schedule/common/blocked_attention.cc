#include "compiler/schedule/common/blocked_attention.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/code_scope.h"
#include "compiler/schedule/common/key_parts.h"
#include "compiler/schedule/common/summation.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using enum ExprKind;
using enum LoopKind;
using Place = AttentionView::Place;

// Where there are few heads, their rows are cut into smaller blocks to give this many work items,
// but no block gets fewer tiles than repay packing the keys.
constexpr int64_t kEnoughItems = 8;
constexpr int64_t kMinBlockTiles = 12;

// These bound the tiles of the version for a few rows.
constexpr int64_t kMaxStreamingRows = 4;
constexpr int64_t kMaxStreamingVectors = 8;

constexpr int64_t kMaxUnrolledLength = 256;  // Of a key or a value.

constexpr int64_t kCacheLineBytes = 64;
// The keys of a work item's problems are together no longer than this, so its blocks stay in L2.
constexpr int64_t kMaxInterleavedBytes = 2048;

bool IsShort(const Expr& length) {
  return length.AsInteger().value_or(kMaxUnrolledLength + 1) <= kMaxUnrolledLength;
}

Expr RoundUp(const Expr& count, int64_t unit) { return CeilDiv(count, unit) * unit; }

// Returns exp(x) for an x that is not positive, in the form that makes for the shortest code.
Expr PowerOf(const Expr& x) {
  return Expr::Make(kExp, {Expr::Make(kNeg, {Expr::Make(kAbs, {x})})});
}

// Returns the least size, in whole units, that covers `length` in as few parts as `most` would.
int64_t EvenPart(const Expr& length, int64_t unit, int64_t most) {
  const int64_t units = CeilQuotient(length.AsInteger().value_or(0), unit);
  return (units == 0 ? most : CeilQuotient(units, CeilQuotient(units, most))) * unit;
}

// The keys [first, end), counted from the start of their block.
struct KeySpan {
  Expr first;
  Expr end;

  Expr Count() const { return Max(end - first, 0); }
};

// The shape of one version of the loops.
struct AttentionVersion {
  bool packs;
  int64_t tile_rows;
  int64_t most_rows;     // In a work item. It is a multiple of `tile_rows`.
  int64_t tile_vectors;  // The most that a tile's row may have.
  int64_t block_keys;
  int64_t members = 1;  // The problems in a work item.
};

// Which rows a work item takes, of the problems that start at `problem`.
struct ItemPosition {
  Expr problem;
  Expr first_row;
  Expr row_count;
  const KeyParts* parts = nullptr;  // If it is null, the item takes all the keys.
  Expr part = 0;
};

// Writes one version of the code of a work item.
class AttentionItem {
 public:
  AttentionItem(const AttentionView& view, const AttentionTiling& tiling,
                const AttentionVersion& version, const ItemPosition& position)
      : view_(view),
        parts_(position.parts),
        part_count_(parts_ == nullptr ? 1 : parts_->count()),
        format_(SumFormat::Of(view, version.block_keys)),
        weights_(view.weights()),
        dtype_(view.dtype()),
        lanes_(tiling.lanes),
        packs_(version.packs),
        tile_rows_(version.tile_rows),
        most_rows_(version.most_rows),
        tile_keys_(EvenPart(view.keys(), lanes_, version.tile_vectors)),
        tile_columns_(EvenPart(view.columns(), lanes_, version.tile_vectors)),
        block_keys_(version.block_keys),
        members_(version.members),
        are_keys_columns_(view.AreKeysColumns()),
        has_window_(weights_.first || weights_.end),
        // A few rows take less time to multiply a key than to find out that they need not.
        reads_mask_(packs_ && view.HasMask()),
        problem_(position.problem),
        first_row_(position.first_row),
        row_count_(position.row_count),
        part_(part_count_ == 1 ? 0 : position.part) {}

  void Write(CodeScope& item) {
    first_batch_ = item.Indices("batch", view_.AtBatch(problem_));
    Expr keys = view_.keys();
    if (weights_.length) {
      const Expr length =
          item.Inline("length", view_.Part(*weights_.length, first_batch_, item.ranges));
      keys = item.Clamped("valid_keys", length, keys);
    }
    Expr start = 0;
    if (part_count_ != 1) {
      // With whole blocks, the end of one part prefetches the start of the next.
      const Expr blocks = CeilDiv(view_.keys(), block_keys_);
      const auto start_of = [&](const Expr& part) {
        return FloorDiv(part * blocks, part_count_) * block_keys_;
      };
      start = item.Index("part_start", start_of(part_));
      keys = item.Clamped("part_keys", Min(keys, start_of(part_ + 1)) - start, view_.keys());
    }
    AllocateScratch(item);
    ForEachMember(item, [&](CodeScope& member) {
      member.Loop(kSerial, "row", RoundUp(row_count_, tile_rows_),
                  [&](CodeScope& scope, const Expr& row) { StartRow(scope, row); });
    });
    item.Loop(kSerial, "step", CeilDiv(keys, block_keys_), [&](CodeScope& scope, const Expr& step) {
      first_key_ = start + (step * block_keys_);
      key_count_ = scope.Clamped("key_count", keys - (step * block_keys_), block_keys_);
      ForEachMember(scope, [&](CodeScope& member) { AddBlock(member); });
    });
    ForEachMember(item, [&](CodeScope& member) {
      member.Loop(kSerial, "row", row_count_,
                  [&](CodeScope& scope, const Expr& row) { FinishRow(scope, row); });
    });
  }

 private:
  using Factor = std::function<Expr(CodeScope& scope, const Expr& k, const Expr& position)>;
  using Finish =
      std::function<void(CodeScope& scope, const Expr& row, const Expr& column, const Expr& sum)>;

  Expr Number(double value) const { return Expr::Number(dtype_, value); }
  Expr Masked() const { return Identity(kMax, dtype_); }
  Expr Wide(const Expr& value) const { return Expr::Cast(sums_.dtype, value); }
  Expr PaddedColumns() const {
    return packs_ ? RoundUp(view_.columns(), tile_columns_) : view_.columns();
  }
  // A row of scores has room for a whole tile, and for one vector after any key.
  int64_t ScorePitch() const {
    return (CeilQuotient(block_keys_, tile_keys_) * tile_keys_) + lanes_;
  }

  Expr QueryAt(const Expr& row, const Expr& k) const { return queries_[(row * view_.depth()) + k]; }
  Expr ScoreAt(const Expr& row, const Expr& key) const {
    return scores_[(row * ScorePitch()) + key];
  }
  Expr SumAt(const Expr& row, const Expr& column) const {
    return sums_[(row * PaddedColumns()) + column];
  }
  Expr PackedKey(const Expr& panel, const Expr& k, const Expr& key) const {
    return packed_keys_[(((panel * view_.depth()) + k) * tile_keys_) + key];
  }
  Expr PackedValue(const Expr& panel, const Expr& key, const Expr& column) const {
    return packed_values_[(((panel * block_keys_) + key) * tile_columns_) + column];
  }
  Expr Key(CodeScope& scope, const Expr& key, const Expr& k) const {
    return scope.Inline("key", view_.Key(batch_, first_key_ + key, k, scope.ranges));
  }
  Expr Value(CodeScope& scope, const Expr& key, const Expr& column) const {
    return scope.Inline("value", view_.Value(batch_, first_key_ + key, column, scope.ranges));
  }

  // Runs `body` for each of the item's problems, with that as the current one.
  void ForEachMember(CodeScope& outside, const CodeScope::Body& body) {
    const auto enter = [&](CodeScope& scope, const Expr& member) {
      member_ = member;
      batch_ = view_.Beside(first_batch_, member);
      queries_.offset = Simplify(member * most_rows_ * view_.depth());
      sums_.offset = Simplify(member * most_rows_ * PaddedColumns());
      totals_.offset = largest_.offset = Simplify(member * most_rows_);
      body(scope);
    };
    if (members_ == 1) return enter(outside, 0);
    outside.Loop(kSerial, "member", members_, enter);
  }

  // Prefetches `length` elements of a key or a value, from `first` on. It need not exist.
  void PrefetchPart(CodeScope& scope, AttentionView::Element element, const Place& batch,
                    const Expr& key, const Expr& first, const Expr& length) const {
    const int64_t step = kCacheLineBytes / ByteSize(dtype_);
    scope.Loop(IsShort(length) ? kUnrolled : kSerial, "cache_line", CeilDiv(length, step),
               [&](CodeScope& each, const Expr& line) {
                 const Expr position = first + (line * step);
                 each.code.append_range(view_.Prefetches(
                     (view_.*element)(batch, first_key_ + key, position, each.ranges)));
               });
  }

  // Prefetches the next block's keys and values together, in the order in which they lie, and at an
  // even pace: each member takes its share of them, half with its scores and half with its sums.
  // This is `step` of such a half, which has `passes` for each key.
  void PrefetchNextBlock(CodeScope& scope, int64_t half, const Expr& step, int64_t passes) const {
    // Keys that are columns are multiplied in tiles, which leave it all to the sums.
    if (are_keys_columns_ && half == 0) return;
    const int64_t pieces = are_keys_columns_ ? passes : 2 * passes;
    const int64_t skipped = are_keys_columns_ ? 0 : half * passes * block_keys_;
    const Expr number =
        scope.Index("prefetched", (member_ * block_keys_ * pieces) + skipped + step);
    // The pieces run on from the first member's key into the others'.
    const Expr key = scope.Index("prefetched_key", FloorDiv(number, pieces * members_));
    const Expr within = scope.Index("prefetched_piece", FloorMod(number, pieces * members_));
    const auto prefetch = [&](AttentionView::Element element, const Expr& length) {
      const int64_t piece = CeilQuotient(*length.AsInteger(), pieces);
      PrefetchPart(scope, element, first_batch_, key + block_keys_, within * piece, piece);
    };
    if (!are_keys_columns_) prefetch(&AttentionView::Key, view_.depth());
    prefetch(&AttentionView::Value, view_.columns());
  }

  // The rows that only fill the last tile repeat the last row.
  Place RowPlace(CodeScope& scope, const Expr& row) const {
    const Expr own = scope.Index("own_row", first_row_ + Max(Min(row, row_count_ - 1), 0));
    return scope.Indices("row", view_.AtRow(batch_, own));
  }

  void AllocateScratch(CodeScope& item) {
    const auto scratch = [&](const std::string& name, DType dtype, const Expr& size) {
      return item.Allocate(Memory::kThreadScratch, name, dtype, size);
    };
    const DType wide = format_.dtype;
    const int64_t rows = members_ * most_rows_;
    queries_ = scratch("queries", dtype_, view_.depth() * rows);
    sums_ = scratch("sums", wide, PaddedColumns() * rows);
    totals_ = scratch("totals", wide, rows);
    largest_ = scratch("largest", dtype_, rows);
    scores_ = scratch("scores", dtype_, tile_rows_ * ScorePitch());
    decays_ = scratch("decays", dtype_, tile_rows_);
    added_ = scratch("tile_totals", dtype_, tile_rows_);
    if (has_window_ || reads_mask_) spans_ = scratch("spans", DType::kI64, 2 * tile_rows_);
    if (!packs_) return;
    packed_keys_ = scratch("packed_keys", dtype_, RoundUp(block_keys_, tile_keys_) * view_.depth());
    packed_values_ = scratch("packed_values", dtype_, PaddedColumns() * block_keys_);
  }

  void StartRow(CodeScope& scope, const Expr& row) const {
    const Place place = RowPlace(scope, row);
    scope.Vectors(lanes_, view_.depth(), [&](CodeScope& each, const Expr& k) {
      each.Set(QueryAt(row, k), each.Inline("query", view_.Query(place, k, each.ranges)));
    });
    scope.Vectors(lanes_, PaddedColumns(), [&](CodeScope& each, const Expr& column) {
      each.Set(SumAt(row, column), Expr::Number(sums_.dtype, 0));
    });
    if (weights_.sink) {
      // Only the first part counts the sink.
      Expr sink = scope.Inline("sink", view_.Part(*weights_.sink, place, scope.ranges));
      if (part_ != 0) sink = scope.Define("own_sink", Select(Equal(part_, 0), sink, Masked()));
      scope.Set(largest_[row], sink);
      scope.Set(totals_[row], Wide(Expr::Make(kExp, {sink - AttentionView::ShiftFor(sink)})));
    } else {
      scope.Set(largest_[row], Masked());
      scope.Set(totals_[row], Expr::Number(totals_.dtype, 0));
    }
  }

  void FinishRow(CodeScope& scope, const Expr& row) const {
    const auto finish = [&](CodeScope& whole) {
      format_.Finish(whole, view_, lanes_, RowPlace(whole, row), totals_[row], sums_,
                     row * PaddedColumns());
    };
    if (part_count_ == 1) return finish(scope);
    scope.If(Equal(part_count_, 1), finish);
    scope.If(Less(1, part_count_), [&](CodeScope& partial) {
      parts_->Store(partial, part_, problem_ + member_, first_row_ + row,
                    {largest_, totals_, sums_}, row);
    });
  }

  void AddBlock(CodeScope& block) const {
    const auto over_tiles = [&](const CodeScope::LoopBody& body) {
      block.Loop(kSerial, "tile", CeilDiv(row_count_, tile_rows_),
                 [&](CodeScope& scope, const Expr& tile) { body(scope, tile * tile_rows_); });
    };
    if (!spans_) {
      if (packs_) Pack(block);
      over_tiles([&](CodeScope& tile, const Expr& top) { AddToTile(tile, top, {0, key_count_}); });
      return;
    }
    const Expr may_skip = MaySkip(block);
    const Expr no = Expr::Number(DType::kBool, 0);
    const Expr must_pack = packs_ ? block.Register("must_pack", Expr::Number(DType::kBool, 1)) : no;
    over_tiles([&](CodeScope& tile, const Expr& top) {
      const KeySpan span = FindSpans(tile, top, may_skip);
      tile.If(Less(span.first, span.end), [&](CodeScope& needed) {
        needed.If(must_pack, [&](CodeScope& first_use) {
          Pack(first_use);
          first_use.Set(must_pack, no);
        });
        AddToTile(needed, top, span);
      });
    });
  }

  // Masks.

  KeySpan WindowOf(CodeScope& scope, const Place& row) const {
    const auto bound = [&](const std::string& name, const Expr& part) {
      const Expr key = scope.Inline(name, view_.Part(part, row, scope.ranges));
      return scope.Clamped(name, Max(key, 0) - first_key_, key_count_);
    };
    return {weights_.first ? bound("window_first", *weights_.first) : 0,
            weights_.end ? bound("window_end", *weights_.end) : key_count_};
  }

  Expr IsMasked(CodeScope& scope, const std::string& name, const Place& row,
                const Expr& key) const {
    return scope.Inline(name, view_.IsMasked(row, first_key_ + key, scope.ranges));
  }

  // Returns whether some row has keys to skip in this block, and skipping them is exact: a weight
  // of zero does not cancel a value that is infinite or NaN, nor does a bias of -inf such a score.
  Expr MaySkip(CodeScope& block) const {
    Expr may_skip = block.Register("may_skip", Expr::Number(DType::kBool, 0));
    block.Loop(kSerial, "row", row_count_, [&](CodeScope& scope, const Expr& row) {
      const Place place = RowPlace(scope, row);
      Expr is_cut = Less(WindowOf(scope, place).Count(), key_count_);
      if (reads_mask_) {
        is_cut = Or(is_cut, IsMasked(scope, "first_mask", place, 0));
        is_cut = Or(is_cut, IsMasked(scope, "last_mask", place, key_count_ - 1));
      }
      scope.Set(may_skip, Or(may_skip, is_cut));
    });
    block.If(may_skip, [&](CodeScope& check) {
      const Expr squares = check.Register("squares", Number(0));
      const auto add_squares = [&](const Expr& lines, const Expr& length, const Factor& element) {
        check.Loop(kSerial, "line", lines, [&](CodeScope& scope, const Expr& line) {
          const auto square = [&](CodeScope& each, const Expr& position) {
            const Expr value = element(each, line, position);
            return value * value;
          };
          scope.Set(squares, squares + scope.Fold("in_line", kAdd, dtype_, lanes_, length, square));
        });
      };
      add_squares(key_count_, view_.columns(), std::bind_front(&AttentionItem::Value, this));
      if (reads_mask_) {
        add_squares(key_count_, view_.depth(), std::bind_front(&AttentionItem::Key, this));
        add_squares(row_count_, view_.depth(),
                    [&](CodeScope&, const Expr& row, const Expr& k) { return QueryAt(row, k); });
      }
      check.Set(may_skip, Less(squares, Number(kModerateSquares)));
    });
    return may_skip;
  }

  // Returns the largest `rank` of the keys in the block that the row's mask keeps, or 0.
  Expr HighestKept(CodeScope& scope, const Place& row,
                   const std::function<Expr(const Expr& key)>& rank) const {
    const auto term = [&](CodeScope& each, const Expr& key) {
      const Expr is_masked = IsMasked(each, "mask", row, key);
      return Select(is_masked, Expr::Number(DType::kI32, 0), Expr::Cast(DType::kI32, rank(key)));
    };
    return Expr::Cast(DType::kI64, scope.Fold("kept", kMax, DType::kI32, lanes_, key_count_, term));
  }

  // Stores the span of the keys that each row of the tile needs, and returns the tile's own.
  KeySpan FindSpans(CodeScope& tile, const Expr& top, const Expr& may_skip) const {
    const Expr least = tile.Register("least_first", Select(may_skip, key_count_, 0));
    const Expr most = tile.Register("most_end", Select(may_skip, 0, key_count_));
    tile.Loop(kSerial, "row", tile_rows_, [&](CodeScope& scope, const Expr& row) {
      const Place place = RowPlace(scope, top + row);
      const KeySpan window = WindowOf(scope, place);
      const Expr first = (*spans_)[row * 2];
      const Expr end = (*spans_)[(row * 2) + 1];
      scope.Set(first, window.first);
      scope.Set(end, window.end);
      const auto narrow_if = [&](const std::string& name, const Expr& key,
                                 const CodeScope::Body& narrow) {
        scope.If(And(And(may_skip, Less(first, end)), IsMasked(scope, name, place, key)), narrow);
      };
      if (reads_mask_) {
        narrow_if("last_mask", key_count_ - 1, [&](CodeScope& cut) {
          cut.Set(end, Min(end, HighestKept(cut, place, [](const Expr& key) { return key + 1; })));
        });
        narrow_if("first_mask", 0, [&](CodeScope& cut) {
          const auto to_end = [&](const Expr& key) { return key_count_ - key; };
          cut.Set(first, Max(first, key_count_ - HighestKept(cut, place, to_end)));
        });
      }
      scope.If(Less(first, end), [&](CodeScope& needed) {
        needed.Set(least, Min(least, first));
        needed.Set(most, Max(most, end));
      });
    });
    return {tile.Clamped("tile_first", least, block_keys_),
            tile.Clamped("tile_end", most, block_keys_)};
  }

  // Returns the span that FindSpans stored for a row, which is moved into the tile's if it is
  // empty.
  KeySpan SpanOfRow(CodeScope& scope, const Expr& row, const KeySpan& tile) const {
    if (!spans_) return tile;
    const auto within = [&](const std::string& name, const Expr& key, const Expr& least) {
      return scope.Clamped(name, Min(Max(key, least), tile.end), block_keys_);
    };
    const Expr first = within("row_first", (*spans_)[row * 2], tile.first);
    return {first, within("row_end", (*spans_)[(row * 2) + 1], first)};
  }

  // Packing.

  void Pack(CodeScope& block) const {
    const Expr whole = are_keys_columns_ ? FloorDiv(key_count_, tile_keys_) : 0;
    block.Loop(kSerial, "panel", whole, [&](CodeScope& scope, const Expr& panel) {
      FillPanel(scope, panel, [&](CodeScope& each, const Expr& k, const Expr& key) {
        return Key(each, (panel * tile_keys_) + key, k);
      });
    });
    block.Loop(kSerial, "panel", CeilDiv(key_count_, tile_keys_) - whole,
               [&](CodeScope& scope, const Expr& panel) { TransposeKeys(scope, whole + panel); });
    block.Loop(kSerial, "key", key_count_,
               [&](CodeScope& scope, const Expr& key) { PackValue(scope, key); });
  }

  void FillPanel(CodeScope& scope, const Expr& panel, const Factor& element) const {
    scope.Loop(kSerial, "term", view_.depth(), [&](CodeScope& line, const Expr& k) {
      line.Loop(kVector, "lane", tile_keys_, [&](CodeScope& each, const Expr& key) {
        each.Set(PackedKey(panel, k, key), element(each, k, key));
      });
    });
  }

  // The keys are copied first, so that they are read, and their prologue runs, in whole vectors.
  void TransposeKeys(CodeScope& scope, const Expr& panel) const {
    const Expr& depth = view_.depth();
    const LocalBuffer copy =
        scope.Allocate(Memory::kThreadScratch, "copied_keys", dtype_, depth * tile_keys_);
    scope.Loop(kSerial, "line", tile_keys_, [&](CodeScope& one, const Expr& line) {
      const Expr key = one.Clamped("key", (panel * tile_keys_) + line, key_count_ - 1);
      if (!are_keys_columns_)
        PrefetchPart(one, &AttentionView::Key, batch_, key + tile_keys_, 0, depth);
      PrefetchPart(one, &AttentionView::Value, batch_, key, 0, view_.columns());
      one.Vectors(lanes_, depth, [&](CodeScope& each, const Expr& k) {
        each.Set(copy[(line * depth) + k], Key(each, key, k));
      });
    });
    FillPanel(scope, panel,
              [&](CodeScope&, const Expr& k, const Expr& key) { return copy[(key * depth) + k]; });
  }

  void PackValue(CodeScope& scope, const Expr& key) const {
    const Expr whole = FloorDiv(view_.columns(), tile_columns_);
    const Expr rest = FloorMod(view_.columns(), tile_columns_);
    const auto copy = [&](const Expr& panel) {
      return [&, panel](CodeScope& each, const Expr& column) {
        each.Set(PackedValue(panel, key, column),
                 Value(each, key, (panel * tile_columns_) + column));
      };
    };
    scope.Loop(kSerial, "panel", whole, [&](CodeScope& one, const Expr& panel) {
      one.Loop(kVector, "lane", tile_columns_, copy(panel));
    });
    scope.Vectors(lanes_, rest, copy(whole));
    scope.Vectors(lanes_, PaddedColumns() - view_.columns(),
                  [&](CodeScope& each, const Expr& column) {
                    each.Set(PackedValue(whole, key, rest + column), Number(0));
                  });
  }

  // The three steps of a tile, whose first row is `top`.

  void AddToTile(CodeScope& tile, const Expr& top, const KeySpan& span) const {
    ComputeScores(tile, top, span);
    // In loops of their own, the rows' long chains of dependent instructions overlap.
    tile.Loop(kSerial, "row", tile_rows_,
              [&](CodeScope& scope, const Expr& row) { ComputeLogits(scope, top, row, span); });
    tile.Loop(kSerial, "row", tile_rows_,
              [&](CodeScope& scope, const Expr& row) { ComputeWeights(scope, top, row, span); });
    tile.Loop(kVector, "row", tile_rows_, [&](CodeScope& each, const Expr& row) {
      const Expr decay = each.Define("decay", PowerOf(decays_[row]));
      const Expr total = totals_[top + row];
      each.Set(total, Expr::Make(kMulAdd, {total, Wide(decay), Wide(added_[row])}));
      each.Set(decays_[row], view_.Defined(decay));
    });
    AddValues(tile, top, span);
  }

  // The micro-kernel. `left` takes a term's number and a row, and `right` that number and a column.
  // If there is a `prefetch`, it runs once for each term.
  void Multiply(CodeScope& outside, int64_t columns, const Expr& terms, const Factor& left,
                const Factor& right, const Finish& finish,
                const CodeScope::LoopBody& prefetch = {}) const {
    const LocalBuffer tile =
        outside.Allocate(Memory::kRegisters, "products", dtype_, tile_rows_ * columns);
    const auto for_each = [&](CodeScope& scope, const Finish& body) {
      scope.Loop(kUnrolled, "row", tile_rows_, [&](CodeScope& one, const Expr& row) {
        one.Loop(kVector, "lane", columns, [&](CodeScope& each, const Expr& column) {
          body(each, row, column, tile[(row * columns) + column]);
        });
      });
    };
    const auto for_each_sum = [&](CodeScope& scope, const auto& statements) {
      for_each(scope, [&](CodeScope& each, const Expr&, const Expr&, const Expr& sum) {
        each.code.append_range(statements(sum));
      });
    };
    const auto add_terms = [&](CodeScope& scope, const Expr& first, const Expr& count) {
      scope.Loop(kSerial, "term", count, [&](CodeScope& step, const Expr& k) {
        if (prefetch) prefetch(step, first + k);
        // The factor that takes fewer registers is the one that is held in them.
        if (tile_rows_ * lanes_ < columns) {
          step.Loop(kVector, "lane", columns, [&](CodeScope& each, const Expr& column) {
            const Expr factor = each.Define("factor", right(each, first + k, column));
            for (int64_t row = 0; row < tile_rows_; ++row) {
              const Expr sum = tile[(row * columns) + column];
              each.Set(sum, Combine(kAdd, sum, left(each, first + k, row) * factor));
            }
          });
          return;
        }
        const LocalBuffer line = step.Allocate(Memory::kRegisters, "factors", dtype_, columns);
        step.Loop(kVector, "lane", columns, [&](CodeScope& each, const Expr& column) {
          each.Set(line[column], right(each, first + k, column));
        });
        for_each(step, [&](CodeScope& each, const Expr& row, const Expr& column, const Expr& sum) {
          each.Set(sum, Combine(kAdd, sum, left(each, first + k, row) * line[column]));
        });
      });
    };

    for_each_sum(outside, [&](const Expr& sum) { return Block{StoreInto(sum, Number(0))}; });
    if (const auto blocks = ChooseSumBlocks(kAdd, dtype_, MaxTripCount(terms, outside.ranges), 1)) {
      const auto blocked = [&](const Expr& sum) { return BlockedSum(sum, blocks->total_type); };
      outside.code.emplace_back(blocked(tile[0]).AllocateTotals(tile_rows_ * columns));
      for_each_sum(outside, [&](const Expr& sum) { return Block{blocked(sum).ClearTotal()}; });
      outside.Loop(kSerial, "part", CeilDiv(terms, blocks->steps),
                   [&](CodeScope& scope, const Expr& part) {
                     const Expr first = part * blocks->steps;
                     add_terms(scope, first, Min(terms - first, blocks->steps));
                     for_each_sum(scope, [&](const Expr& sum) { return blocked(sum).EndBlock(); });
                   });
      for_each_sum(outside, [&](const Expr& sum) { return Block{blocked(sum).Finish()}; });
    } else {
      add_terms(outside, 0, terms);
    }
    for_each(outside, finish);
  }

  void ComputeScores(CodeScope& tile, const Expr& top, const KeySpan& span) const {
    const Expr first_panel = FloorDiv(span.first, tile_keys_);
    Expr end_panel = CeilDiv(span.end, tile_keys_);
    if (!packs_) {
      end_panel = are_keys_columns_ ? FloorDiv(span.end, tile_keys_) : first_panel;
      const Expr first = tile.Index("first_dot", Max(span.first, end_panel * tile_keys_));
      tile.Loop(kSerial, "key", span.end - first,
                [&](CodeScope& scope, const Expr& key) { DotProducts(scope, top, first + key); });
    }
    tile.Loop(kSerial, "panel", end_panel - first_panel, [&](CodeScope& scope, const Expr& count) {
      const Expr panel = first_panel + count;
      Multiply(
          scope, tile_keys_, view_.depth(),
          [&](CodeScope&, const Expr& k, const Expr& row) { return QueryAt(top + row, k); },
          [&](CodeScope& each, const Expr& k, const Expr& key) {
            return packs_ ? PackedKey(panel, k, key) : Key(each, (panel * tile_keys_) + key, k);
          },
          [&](CodeScope& each, const Expr& row, const Expr& key, const Expr& score) {
            each.Set(ScoreAt(row, (panel * tile_keys_) + key), score);
          });
    });
  }

  // Computes one key's scores with vectors along the key, which the rows share.
  void DotProducts(CodeScope& outside, const Expr& top, const Expr& key) const {
    const int64_t depth = *view_.depth().AsInteger();
    PrefetchNextBlock(outside, 0, key, 1);
    outside.Loop(kUnrolled, "row", tile_rows_, [&](CodeScope& scope, const Expr& row) {
      const Expr dot = scope.Register("dot", Number(0));
      const LocalBuffer parts = scope.Allocate(Memory::kRegisters, "dot_parts", dtype_, lanes_);
      const auto add = [&](CodeScope& each, const Expr& sum, const Expr& k) {
        each.Set(sum, Combine(kAdd, sum, QueryAt(top + row, k) * Key(each, key, k)));
      };
      scope.Loop(kVector, "lane", lanes_,
                 [&](CodeScope& each, const Expr& lane) { each.Set(parts[lane], Number(0)); });
      scope.Loop(kUnrolled, "piece", depth / lanes_, [&](CodeScope& one, const Expr& piece) {
        one.Loop(kVector, "lane", lanes_, [&](CodeScope& each, const Expr& lane) {
          add(each, parts[lane], (piece * lanes_) + lane);
        });
      });
      scope.Loop(kVector, "lane", lanes_,
                 [&](CodeScope& each, const Expr& lane) { each.Set(dot, dot + parts[lane]); });
      scope.Loop(kVector, "lane", depth % lanes_, [&](CodeScope& each, const Expr& lane) {
        add(each, dot, lane + (depth - (depth % lanes_)));
      });
      scope.Set(ScoreAt(row, key), dot);
    });
  }

  // Replaces a row's scores by their logits, and updates its largest. A NaN need not reach that,
  // since it reaches the total.
  void ComputeLogits(CodeScope& scope, const Expr& top, const Expr& row,
                     const KeySpan& tile) const {
    const Place place = RowPlace(scope, top + row);
    const KeySpan span = SpanOfRow(scope, row, tile);
    const Expr peak = scope.Fold(
        "peak", kMax, dtype_, lanes_, span.Count(), [&](CodeScope& each, const Expr& count) {
          const Expr key = span.first + count;
          const Expr score = ScoreAt(row, key);
          const InlinedValue inlined = view_.Logit(place, first_key_ + key, score, each.ranges);
          Expr logit = each.Define("logit", each.Inline("logit", inlined));
          each.Set(score, logit);
          return logit;
        });
    scope.Loop(kVector, "lane", lanes_, [&](CodeScope& each, const Expr& lane) {
      each.Set(ScoreAt(row, span.end + lane), Masked());
    });
    const Expr largest = largest_[top + row];
    const Expr before = scope.Define("largest_before", largest);
    scope.Set(largest, Max(before, peak));
    scope.Set(decays_[row], before - AttentionView::ShiftFor(largest));
  }

  // Replaces a row's logits by their weights, in whole vectors, and adds them up.
  void ComputeWeights(CodeScope& scope, const Expr& top, const Expr& row,
                      const KeySpan& tile) const {
    const KeySpan span = SpanOfRow(scope, row, tile);
    const Expr shift = scope.Define("shift", AttentionView::ShiftFor(largest_[top + row]));
    const Expr added =
        scope.Fold("added", kAdd, dtype_, lanes_, RoundUp(span.Count(), lanes_),
                   [&](CodeScope& each, const Expr& count) {
                     const Expr place = ScoreAt(row, span.first + count);
                     Expr power = each.Define("power", PowerOf(place - shift));
                     each.Set(place, view_.Defined(power) * Number(1 / format_.headroom));
                     return power;
                   });
    scope.Set(added_[row], added);
    for (const KeySpan& skipped : {KeySpan{tile.first, span.first}, KeySpan{span.end, tile.end}}) {
      scope.Vectors(lanes_, skipped.Count(), [&](CodeScope& each, const Expr& count) {
        each.Set(ScoreAt(row, skipped.first + count), Number(0));
      });
    }
  }

  void AddValues(CodeScope& tile, const Expr& top, const KeySpan& span) const {
    const auto add_panel = [&](CodeScope& scope, const Expr& panel, int64_t columns) {
      const Expr left = panel * tile_columns_;
      Multiply(
          scope, columns, span.Count(),
          [&](CodeScope&, const Expr& k, const Expr& row) { return ScoreAt(row, span.first + k); },
          [&](CodeScope& each, const Expr& k, const Expr& column) {
            const Expr key = span.first + k;
            return packs_ ? PackedValue(panel, key, column) : Value(each, key, left + column);
          },
          [&](CodeScope& each, const Expr& row, const Expr& column, const Expr& added) {
            const Expr sum = SumAt(top + row, left + column);
            each.Set(sum, Expr::Make(kMulAdd, {sum, Wide(decays_[row]), Wide(added)}));
          },
          [&](CodeScope& step, const Expr& k) {
            if (packs_) return;
            const int64_t panels = CeilQuotient(*view_.columns().AsInteger(), tile_columns_);
            PrefetchNextBlock(step, 1, (panel * block_keys_) + k, panels);
          });
    };
    const Expr whole = FloorDiv(PaddedColumns(), tile_columns_);
    tile.Loop(kSerial, "panel", whole,
              [&](CodeScope& scope, const Expr& panel) { add_panel(scope, panel, tile_columns_); });
    const int64_t rest = packs_ ? 0 : *view_.columns().AsInteger() % tile_columns_;
    if (rest > 0) add_panel(tile, whole, rest);
  }

  const AttentionView& view_;
  const KeyParts* parts_;
  Expr part_count_;
  SumFormat format_;
  const SoftmaxWeights& weights_;
  DType dtype_;
  int64_t lanes_;
  bool packs_;
  int64_t tile_rows_;
  int64_t most_rows_;
  int64_t tile_keys_;
  int64_t tile_columns_;
  int64_t block_keys_;
  int64_t members_;
  bool are_keys_columns_;
  bool has_window_;
  bool reads_mask_;
  Expr problem_;
  Expr first_row_;
  Expr row_count_;
  Expr part_;

  Place first_batch_;
  Expr member_;  // These two describe the current problem.
  Place batch_;
  Expr first_key_;  // These two describe the current block.
  Expr key_count_;

  // These have a row for each of the item's rows,
  LocalBuffer queries_{};
  LocalBuffer sums_{};
  LocalBuffer totals_{};
  LocalBuffer largest_{};
  // and these for each of a tile's.
  LocalBuffer scores_{};
  LocalBuffer decays_{};  // Until the weights are computed, it holds their logarithms.
  LocalBuffer added_{};
  std::optional<LocalBuffer> spans_;  // Absent if no key can be skipped.

  LocalBuffer packed_keys_{};
  LocalBuffer packed_values_{};
};

int64_t BlockKeys(const AttentionView& view, int64_t most) {
  return std::min(most, MaxTripCount(view.keys(), {}));
}

AttentionVersion ForManyRows(const AttentionView& view, const AttentionTiling& tiling) {
  return {true, tiling.rows, tiling.rows * tiling.row_block, tiling.vectors,
          BlockKeys(view, tiling.block_keys)};
}

// A tile takes the heads that share their keys, which are the constant factor of the rows.
AttentionVersion ForFewRows(const AttentionView& view, const AttentionTiling& tiling) {
  const Expr sharing = Simplify(Rewrite(
      view.rows(), [](const Expr& part) -> Expr { return part.kind() == kVariable ? 1 : part; }));
  const int64_t rows = EvenPart(Max(sharing, 1), 1, kMaxStreamingRows);
  // The tile and its weights may take as many registers as a tile and its factors for many rows.
  const int64_t vectors = ((((tiling.rows + 1) * tiling.vectors) + 1) / rows) - 1;

  const int64_t interleaved = view.InterleavedProblems();
  const int64_t key_bytes =
      std::max<int64_t>(*view.depth().AsInteger(), 1) * ByteSize(view.dtype());
  int64_t members = std::clamp<int64_t>(kMaxInterleavedBytes / key_bytes, 1, interleaved);
  while (interleaved % members != 0) --members;
  return {false,
          rows,
          CeilQuotient(tiling.few_rows, rows) * rows,
          std::clamp<int64_t>(vectors, 1, kMaxStreamingVectors),
          BlockKeys(view, view.AreKeysColumns() ? tiling.block_keys : tiling.streamed_keys),
          members};
}

// Returns a loop over work items that have this shape, which is empty unless `runs`.
For LoopOverItems(const Expr& runs, const Shape& shape,
                  const std::function<void(CodeScope& item, const std::vector<Expr>& at)>& write) {
  const Expr count = Simplify(ElementCount(shape));
  For items{kSerial, "item", runs.AsInteger() ? count : Select(runs, count, 0)};
  CodeScope item;
  item.ranges.DeclareCounter(items.variable, count);
  write(item, Unflatten(Expr::Variable(items.variable), shape));
  items.body = std::move(item.code);
  return items;
}

For PackingItems(const AttentionView& view, const AttentionTiling& tiling, const Expr& runs) {
  const Expr tiles = CeilDiv(view.rows(), tiling.rows);
  const Expr enough = CeilDiv(kEnoughItems, Max(view.batches(), 1));
  const Expr blocks =
      Simplify(Max(CeilDiv(tiles, tiling.row_block), Min(enough, FloorDiv(tiles, kMinBlockTiles))));
  const auto start_of = [&](const Expr& number) {
    return FloorDiv(number * tiles, blocks) * tiling.rows;
  };
  return LoopOverItems(runs, {view.batches(), blocks}, [&](CodeScope& item, const auto& at) {
    const Expr problem = item.Index("batch", at[0]);
    const Expr block = item.Index("row_block", at[1]);
    const Expr first_row = item.Index("first_row", start_of(block));
    const Expr end_row = Min(start_of(block + 1), view.rows());
    const Expr row_count =
        item.Clamped("row_count", end_row - first_row, tiling.rows * tiling.row_block);
    AttentionItem(view, tiling, ForManyRows(view, tiling), {problem, first_row, row_count})
        .Write(item);
  });
}

void StreamRows(const AttentionView& view, const AttentionTiling& tiling, const Expr& runs,
                const std::function<For(For)>& on_threads, CodeScope& kernel) {
  const AttentionVersion version = ForFewRows(view, tiling);
  const KeyParts parts(view, tiling, SumFormat::Of(view, version.block_keys), version.members,
                       kernel);
  const Shape items = {Simplify(FloorDiv(view.batches(), version.members)), parts.count()};
  kernel.code.emplace_back(
      on_threads(LoopOverItems(runs, items, [&](CodeScope& item, const auto& at) {
        const Expr problem = item.Index("batch", at[0]) * version.members;
        const Expr part = item.Index("key_part", at[1]);
        const Expr row_count = item.Clamped("row_count", view.rows(), tiling.few_rows);
        AttentionItem(view, tiling, version, {problem, 0, row_count, &parts, part}).Write(item);
      })));
  parts.Merge(kernel, Select(runs, view.batches(), 0));
}

}  // namespace

Result<Block> BuildBlockedAttention(const Stages& stages, size_t stage,
                                    const std::function<For(For)>& on_threads) {
  const std::optional<AttentionView> view = AttentionView::Of(stages, stage);
  if (!view) return Fail("its softmax weights are not those of attention");
  const AttentionTiling& tiling = stages.schedule.attention;
  if (std::min({tiling.lanes, tiling.vectors, tiling.rows, tiling.row_block, tiling.block_keys,
                tiling.streamed_keys}) < 1 ||
      std::max(tiling.block_keys, tiling.streamed_keys) > kMaxRunningAdditions) {
    return Fail("its tiling does not suit attention");
  }
  const bool can_stream =
      tiling.few_rows > 0 && IsShort(view->depth()) && view->columns().AsInteger();
  const Expr streams = Simplify(LessEqual(view->rows(), tiling.few_rows));
  const Expr packs = Simplify(Less(can_stream ? tiling.few_rows : 0, view->rows()));

  CodeScope kernel;
  if (can_stream && streams.AsInteger() != 0)
    StreamRows(*view, tiling, streams, on_threads, kernel);
  if (packs.AsInteger() != 0)
    kernel.code.emplace_back(on_threads(PackingItems(*view, tiling, packs)));
  return std::move(kernel.code);
}

}  // namespace granary
