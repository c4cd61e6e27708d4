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

class AccessTracer {
 public:
  AccessTracer(const LoopPath& path, IndexValues variables)
      : path_(path), values_(std::move(variables)) {}

  // Evaluates `expr` in iteration `step` of `loop`, with every other counter at zero.
  int64_t ValueAt(const Expr& expr, const For& loop, int64_t step) {
    values_[loop.variable] = step;
    for (const Let* let : path_.lets) values_[let->name] = IndexValue(let->value, values_);
    const int64_t value = IndexValue(expr, values_);
    values_[loop.variable] = 0;
    return value;
  }

  AccessPattern Trace(const Expr& position, const For& loop, int64_t extent) {
    const int64_t start = ValueAt(position, loop, 0);
    const auto moved = [&](int64_t step) { return ValueAt(position, loop, step) - start; };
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

 private:
  const LoopPath& path_;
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
    const int64_t extent = tracer.ValueAt(loop->extent, *loop, 0);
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
