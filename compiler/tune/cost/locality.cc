#include "compiler/tune/cost/locality.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace granary {
namespace {

constexpr double kLineBytes = 64;
constexpr int64_t kCacheWayBytes = 4096;
constexpr int64_t kMaxTracedSteps = 128;

// The memory that one access has touched so far, as contiguous segments of equal size.
struct Footprint {
  double segment_bytes;
  double segments = 1;

  Footprint Repeated(double places, double distance) const {
    if (distance > std::max(segment_bytes, kLineBytes)) return {segment_bytes, segments * places};
    return {segment_bytes + ((places - 1) * distance), segments};
  }
  double Bytes() const { return segments * std::max(segment_bytes, kLineBytes); }
};

// Describes how one access moves as a loop's counter increases.
struct AccessPattern {
  int64_t distance = 0;  // The smallest step, in elements.
  // The number of distinct positions after each step. It is empty if every step is `distance`.
  std::vector<int64_t> places;

  double PlacesAfter(int64_t steps) const {
    if (places.empty()) return distance == 0 ? 1 : steps;
    const int64_t known = std::min<int64_t>(steps, std::ssize(places));
    return 1 + (static_cast<double>(places[known - 1] - 1) * steps / known);
  }
};

// `moved(step)` is how far the access is from where it started.
AccessPattern PatternOf(const auto& moved, int64_t extent) {
  const int64_t stride = moved(1);
  if (moved(extent / 2) == extent / 2 * stride && moved(extent - 1) == (extent - 1) * stride)
    return {std::abs(stride)};

  AccessPattern pattern;
  std::set<int64_t> seen;
  for (int64_t step = 0; step < std::min(extent, kMaxTracedSteps); ++step) {
    seen.insert(moved(step));
    pattern.places.push_back(std::ssize(seen));
  }
  if (seen.size() > 1) pattern.distance = *std::next(seen.begin()) - *seen.begin();
  return pattern;
}

// Evaluates indices with every counter at zero, but that of the loop which it traces.
class AccessTracer {
 public:
  AccessTracer(const LoopPath& path, IndexValues variables)
      : lets_(path.lets), values_(std::move(variables)) {
    Define(lets_);
  }

  int64_t AtStart(const Expr& expr) const { return IndexValue(expr, values_); }

  AccessPattern Trace(const Expr& position, const For& loop, int64_t extent) {
    const std::vector<const Let*> moving = LetsBetween(loop, position);
    const int64_t start = AtStart(position);
    const auto moved = [&](int64_t step) {
      values_[loop.variable] = step;
      Define(moving);
      return IndexValue(position, values_) - start;
    };
    AccessPattern pattern = PatternOf(moved, extent);
    moved(0);
    return pattern;
  }

 private:
  void Define(std::span<const Let* const> lets) {
    for (const Let* let : lets) values_[let->name] = IndexValue(let->value, values_);
  }

  // Returns the lets through which `position` may depend on the loop's counter.
  std::vector<const Let*> LetsBetween(const For& loop, const Expr& position) const {
    const auto first = std::ranges::find_if(
        lets_, [&](const Let* let) { return Mentions(let->value, loop.variable); });
    std::vector<const Let*> needed;
    for (const Let* let : std::views::reverse(std::span(first, lets_.end()))) {
      const auto reads = [&](const Let* later) { return Mentions(later->value, let->name); };
      if (Mentions(position, let->name) || std::ranges::any_of(needed, reads))
        needed.insert(needed.begin(), let);
    }
    return needed;
  }

  std::span<const Let* const> lets_;
  IndexValues values_;
};

// `footprints` cover `runs` runs of the block. Records the traffic per run for each cache that they
// fit in, and returns false if they fit in none.
bool RecordIfCached(std::span<const MemoryAccess> accesses, std::span<const Footprint> footprints,
                    double runs, Locality& locality) {
  double bytes = 0;
  double segments = 0;
  for (const auto& [access, footprint] : std::views::zip(accesses, footprints)) {
    const double distinct = std::min(1.0, access.buffer_bytes / footprint.Bytes());
    bytes += distinct * footprint.Bytes();
    segments += distinct * footprint.segments;
  }
  for (size_t cache = 0; cache < kCacheBytes.size(); ++cache) {
    if (bytes <= kCacheBytes[cache]) locality.missed_bytes[cache] = bytes / runs;
  }
  if (bytes <= kCacheBytes.front()) locality.near_segments = segments / runs;
  if (bytes <= kCacheBytes.back()) locality.far_segments = segments / runs;
  return bytes <= kCacheBytes.back();
}

}  // namespace

Locality LocalityOf(std::span<const MemoryAccess> accesses, const LoopPath& path,
                    IndexValues variables) {
  AccessTracer tracer(path, std::move(variables));
  Locality locality;
  std::vector<Footprint> inside;
  for (const MemoryAccess& access : accesses) inside.push_back({access.element_bytes});
  double runs = 1;
  RecordIfCached(accesses, inside, runs, locality);

  for (const For* loop : std::views::reverse(path.loops)) {
    const int64_t extent = tracer.AtStart(loop->extent);
    if (extent <= 1) continue;
    std::vector<AccessPattern> patterns;
    for (const MemoryAccess& access : accesses) {
      const AccessPattern& pattern =
          patterns.emplace_back(tracer.Trace(access.position, *loop, extent));
      const auto distance = static_cast<int64_t>(pattern.distance * access.element_bytes);
      if (loop->kind != LoopKind::kUnrolled || distance == 0) continue;
      const double set_conflicts =
          1.0 * extent * std::gcd(distance, kCacheWayBytes) / kCacheWayBytes;
      locality.set_conflicts = std::max(locality.set_conflicts, set_conflicts);
    }
    std::vector<Footprint> footprints = inside;
    for (int64_t steps = 1; steps < extent;) {
      steps = std::min(steps + ((steps + 1) / 2), extent);
      for (size_t i = 0; i < accesses.size(); ++i) {
        footprints[i] = inside[i].Repeated(patterns[i].PlacesAfter(steps),
                                           patterns[i].distance * accesses[i].element_bytes);
      }
      if (!RecordIfCached(accesses, footprints, runs * steps, locality)) return locality;
    }
    inside = std::move(footprints);
    runs *= extent;
  }
  return locality;
}

}  // namespace granary
