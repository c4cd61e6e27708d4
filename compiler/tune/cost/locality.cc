#include "compiler/tune/cost/locality.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace granary {
namespace {

constexpr double kLineBytes = 64;
constexpr int64_t kCacheWayBytes = 4096;
constexpr int64_t kMaxFollowedSteps = 128;

// What one access has touched so far.
struct Footprint {
  double stretch_bytes;
  double stretches = 1;

  Footprint Repeated(double places, double distance) const {
    if (distance > std::max(stretch_bytes, kLineBytes)) return {stretch_bytes, stretches * places};
    return {stretch_bytes + ((places - 1) * distance), stretches};
  }
  double Bytes() const { return stretches * std::max(stretch_bytes, kLineBytes); }
};

// Where one access goes as a loop counts up.
struct Course {
  int64_t distance = 0;         // The least step, in elements.
  std::vector<int64_t> places;  // Distinct, after each step. Empty if every step is `distance`.

  double PlacesAfter(int64_t steps) const {
    if (places.empty()) return distance == 0 ? 1 : steps;
    const int64_t known = std::min<int64_t>(steps, std::ssize(places));
    return 1 + (static_cast<double>(places[known - 1] - 1) * steps / known);
  }
};

class Follower {
 public:
  Follower(const LoopPath& path, IndexValues variables)
      : path_(path), values_(std::move(variables)) {}

  // With every other counter at zero.
  int64_t ValueAt(const Expr& expr, const For& loop, int64_t step) {
    values_[loop.variable] = step;
    for (const Let* let : path_.lets) values_[let->name] = IndexValue(let->value, values_);
    const int64_t value = IndexValue(expr, values_);
    values_[loop.variable] = 0;
    return value;
  }

  Course Follow(const Expr& position, const For& loop, int64_t extent) {
    const int64_t start = ValueAt(position, loop, 0);
    const auto moved = [&](int64_t step) { return ValueAt(position, loop, step) - start; };
    const int64_t stride = moved(1);
    if (moved(extent / 2) == extent / 2 * stride && moved(extent - 1) == (extent - 1) * stride)
      return {std::abs(stride)};

    Course course;
    std::set<int64_t> seen;
    for (int64_t step = 0; step < std::min(extent, kMaxFollowedSteps); ++step) {
      seen.insert(moved(step));
      course.places.push_back(std::ssize(seen));
    }
    if (seen.size() > 1) course.distance = *std::next(seen.begin()) - *seen.begin();
    return course;
  }

 private:
  const LoopPath& path_;
  IndexValues values_;
};

// Notes the traffic for each cache that holds the footprints of `runs` runs. False if none does.
bool NoteIfCached(std::span<const MemoryAccess> accesses, std::span<const Footprint> footprints,
                  double runs, Locality& locality) {
  double bytes = 0;
  double stretches = 0;
  for (const auto& [access, footprint] : std::views::zip(accesses, footprints)) {
    const double distinct = std::min(1.0, access.buffer_bytes / footprint.Bytes());
    bytes += distinct * footprint.Bytes();
    stretches += distinct * footprint.stretches;
  }
  for (size_t cache = 0; cache < kCacheBytes.size(); ++cache) {
    if (bytes <= kCacheBytes[cache]) locality.missed_bytes[cache] = bytes / runs;
  }
  if (bytes <= kCacheBytes.front()) locality.near_stretches = stretches / runs;
  if (bytes <= kCacheBytes.back()) locality.far_stretches = stretches / runs;
  return bytes <= kCacheBytes.back();
}

}  // namespace

Locality LocalityOf(std::span<const MemoryAccess> accesses, const LoopPath& path,
                    IndexValues variables) {
  Follower follower(path, std::move(variables));
  Locality locality;
  std::vector<Footprint> inside;
  for (const MemoryAccess& access : accesses) inside.push_back({access.element_bytes});
  double runs = 1;
  NoteIfCached(accesses, inside, runs, locality);

  for (const For* loop : std::views::reverse(path.loops)) {
    const int64_t extent = follower.ValueAt(loop->extent, *loop, 0);
    if (extent <= 1) continue;
    std::vector<Course> courses;
    for (const MemoryAccess& access : accesses) {
      const Course& course = courses.emplace_back(follower.Follow(access.position, *loop, extent));
      const auto distance = static_cast<int64_t>(course.distance * access.element_bytes);
      if (loop->kind != LoopKind::kUnrolled || distance == 0) continue;
      const double rivals = 1.0 * extent * std::gcd(distance, kCacheWayBytes) / kCacheWayBytes;
      locality.rivals = std::max(locality.rivals, rivals);
    }
    std::vector<Footprint> footprints = inside;
    for (int64_t steps = 1; steps < extent;) {
      steps = std::min(steps + ((steps + 1) / 2), extent);
      for (size_t i = 0; i < accesses.size(); ++i) {
        footprints[i] = inside[i].Repeated(courses[i].PlacesAfter(steps),
                                           courses[i].distance * accesses[i].element_bytes);
      }
      if (!NoteIfCached(accesses, footprints, runs * steps, locality)) return locality;
    }
    inside = std::move(footprints);
    runs *= extent;
  }
  return locality;
}

}  // namespace granary
