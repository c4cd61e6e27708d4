#include "ir/loops/tile_intrinsics.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/loops/fragments.h"

namespace granary {
namespace {

constexpr int64_t kElementsPerAccess = kWidestAccessBytes / 2;

// A factor of kMultiplyTiles.
struct TileFactor {
  // Returns its elements, line by line.
  Result<std::vector<double>> Read(const Epoch& now) const {
    const auto [state, first] = start;
    if (first % kSwizzlePeriod != 0) return Fail("a tile is not aligned");
    std::vector<double> elements;
    for (int64_t line = 0; line < lines; ++line) {
      const int64_t panel = line / kPanelWidth * kPanelWidth * kPanelWidth;
      for (int64_t k = 0; k < kPanelWidth; ++k) {
        const int64_t at =
            is_across ? panel + (k * kPanelWidth) + (line % kPanelWidth) : (line * kPanelWidth) + k;
        elements.push_back(GRANARY_TRY(state->Read(first + at, now)).real());
      }
    }
    return elements;
  }

  std::pair<BufferState*, int64_t> start;
  int64_t lines;
  bool is_across;
};

// Adds one thread's part of a product to its sums.
Status AddToSums(const std::vector<double>& left, const std::vector<double>& right,
                 std::pair<BufferState*, int64_t> sums, const Epoch& now) {
  constexpr FragmentLayout kLayout = FragmentsOf(DType::kF16).sums;
  const int64_t per_fragment = kLayout.ElementsPerLane();
  const int64_t fragments = std::ssize(right) / kPanelWidth / kLayout.length;
  const int64_t first_row = now.thread % kWarpgroupSize / kWarpSize * kLayout.lines;
  for (int64_t element = 0; element < per_fragment; ++element) {
    const auto [line, position] = kLayout.PlaceOf(now.thread % kWarpSize, element);
    const int64_t row = first_row + line.value().integer;
    for (int64_t fragment = 0; fragment < fragments; ++fragment) {
      const int64_t column = (fragment * kLayout.length) + position.value().integer;
      const int64_t index = sums.second + (fragment * per_fragment) + element;
      double sum = GRANARY_TRY(sums.first->Read(index, now)).real();
      for (int64_t k = 0; k < kPanelWidth; ++k)
        sum += left[(row * kPanelWidth) + k] * right[(column * kPanelWidth) + k];
      GRANARY_TRY(sums.first->Write(index, Narrow(DType::kF32, Scalar::Real(sum)), now));
    }
  }
  return {};
}

}  // namespace

WarpAction TileIntrinsics::Prepare(const Intrinsic& intrinsic) {
  switch (intrinsic.kind) {
    case IntrinsicKind::kInitArrivals:
      return PrepareInit(intrinsic.operands);
    case IntrinsicKind::kCopyTile:
      return PrepareCopy(TileCopy::Of(intrinsic));
    case IntrinsicKind::kAwaitTiles:
      return PrepareAwaitTiles(intrinsic.operands);
    case IntrinsicKind::kMultiplyTiles:
      return PrepareMultiply(intrinsic.operands);
    default:
      return PrepareAwaitProducts(intrinsic.operands.back().value().integer);
  }
}

Status TileIntrinsics::EndBlock() {
  const auto has_arrived = [](const Arrivals& each) { return each.copies.empty(); };
  const auto is_empty = [](const auto& each) { return each.empty(); };
  const bool is_idle = std::ranges::all_of(std::views::values(arrivals_), has_arrived) &&
                       std::ranges::all_of(std::views::values(products_), is_empty);
  arrivals_.clear();
  products_.clear();
  if (is_idle) return {};
  return Fail("a block ends while its tiles are under way");
}

// The read shows whether the initialisation is visible to this thread.
Result<TileIntrinsics::Arrivals*> TileIntrinsics::ArrivalsAt(Place place) {
  GRANARY_TRY(place.first->Read(place.second, interpreter_.now));
  if (!arrivals_.contains(place)) return Fail("arrivals are used that were never initialised");
  return &arrivals_.at(place);
}

WarpAction TileIntrinsics::PrepareInit(const std::vector<Expr>& operands) {
  return [this, at = interpreter_.PreparePlace(operands[0]),
          count = static_cast<size_t>(operands[1].value().integer)](int32_t /*thread*/) {
    const Place place = at();
    arrivals_[place] = {count};
    return place.first->Write(place.second, {}, interpreter_.now);
  };
}

WarpAction TileIntrinsics::PrepareCopy(const TileCopy& copy) {
  std::vector<InterpreterState::Value> numbers;
  for (const Expr& number : copy.map.Numbers()) numbers.push_back(interpreter_.Prepare(number));
  for (const Expr& number : {copy.column, copy.row, copy.plane})
    numbers.push_back(interpreter_.Prepare(number));
  return [this, numbers, rows = copy.map.tile_rows, into = interpreter_.PreparePlace(copy.into),
          from = interpreter_.PreparePlace(copy.map.first),
          counter = interpreter_.PreparePlace(copy.arrivals)](int32_t /*thread*/) -> Status {
    std::array<int64_t, 8> values{};
    std::ranges::transform(numbers, values.begin(), [](const auto& x) { return x().integer; });
    const auto [width, height, planes, pitch, plane_pitch, column, row, plane] = values;
    const auto [source, start] = from();
    Copy tile{into()};
    const auto [target, first] = tile.into;
    if (first % kSwizzlePeriod != 0 ||
        (start | pitch | plane_pitch | column) % kElementsPerAccess != 0)
      return Fail("a tile is not aligned");
    Arrivals* arrivals = GRANARY_TRY(ArrivalsAt(counter()));
    if (arrivals->copies.size() == arrivals->count) return Fail("a phase has too many copies");
    for (int64_t i = 0; i < rows * kPanelWidth; ++i) {
      const int64_t x = column + (i % kPanelWidth);
      const int64_t y = row + (i / kPanelWidth);
      Scalar& element = tile.elements.emplace_back();
      if (std::min({x, y, plane}) >= 0 && x < width && y < height && plane < planes) {
        element = GRANARY_TRY(
            source->Read(start + (plane * plane_pitch) + (y * pitch) + x, interpreter_.now));
      }
      GRANARY_TRY(target->StartCopy(first + i, interpreter_.now));
    }
    arrivals->copies.push_back(std::move(tile));
    return {};
  };
}

WarpAction TileIntrinsics::PrepareAwaitTiles(const std::vector<Expr>& operands) {
  return [this, counter = interpreter_.PreparePlace(operands[0]),
          parity = interpreter_.Prepare(operands[1])](int32_t first_thread) -> Status {
    Arrivals* arrivals = nullptr;
    // One of two threads is not the one that initialised the counter.
    for (const int32_t thread : {first_thread, first_thread + 1}) {
      interpreter_.now.thread = thread;
      arrivals = GRANARY_TRY(ArrivalsAt(counter()));
    }
    if (parity().integer != arrivals->phase % 2) return {};
    if (arrivals->copies.size() < arrivals->count) return Fail("a block waits for tiles forever");
    ++arrivals->phase;
    for (const auto& [into, elements] : std::exchange(arrivals->copies, {})) {
      // An epoch before the first launch is ordered before every access.
      for (int64_t i = 0; i < std::ssize(elements); ++i)
        GRANARY_TRY(into.first->FinishCopy(into.second + i, elements[i], Epoch{}));
    }
    return {};
  };
}

// The factors are read at the start and again at the end, and as two different threads. So a write
// by any thread in between is a race.
WarpAction TileIntrinsics::PrepareMultiply(const std::vector<Expr>& operands) {
  return [this, &operands, sums = interpreter_.PreparePlace(operands[0]),
          left_start = interpreter_.PreparePlace(operands[1]),
          right_start = interpreter_.PreparePlace(operands[2])](int32_t first_thread) -> Status {
    Epoch& now = interpreter_.now;
    now.thread = first_thread;
    const TileFactor left{left_start(), kWarpgroupRows, operands[4] == 1};
    const TileFactor right{right_start(), operands[3].value().integer, operands[5] == 1};
    GRANARY_TRY(left.Read(now));
    GRANARY_TRY(right.Read(now));
    std::vector<Place> own_sums;
    for (; now.thread < first_thread + kWarpgroupSize; ++now.thread) own_sums.push_back(sums());
    now.thread = first_thread;
    products_[first_thread].emplace_back([=, &now] -> Status {
      now.thread = first_thread + 1;
      const std::array factors{GRANARY_TRY(left.Read(now)), GRANARY_TRY(right.Read(now))};
      for (int32_t i = 0; i < kWarpgroupSize; ++i) {
        now.thread = first_thread + i;
        GRANARY_TRY(AddToSums(factors[0], factors[1], own_sums[i], now));
      }
      return {};
    });
    return {};
  };
}

WarpAction TileIntrinsics::PrepareAwaitProducts(int64_t left) {
  return [this, left](int32_t first_thread) -> Status {
    for (auto& pending = products_[first_thread]; std::ssize(pending) > left; pending.pop_front())
      GRANARY_TRY(pending.front()());
    return {};
  };
}

}  // namespace granary
