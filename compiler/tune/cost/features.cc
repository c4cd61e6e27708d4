#include "compiler/tune/cost/features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <ranges>
#include <set>

#include "compiler/tune/cost/block_runs.h"
#include "compiler/tune/cost/locality.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

constexpr double kLatencyCycles = 4;        // Of adding to a sum.
constexpr double kFunctionOperations = 16;  // In exp and its like.

// Instructions, over a whole call.
struct Counts {
  double arithmetic = 0;
  double vector_loads = 0;
  double scalar_loads = 0;
  double stores = 0;
  double scattered_lanes = 0;  // Loaded or stored one by one.
  double prefetches = 0;
  double intrinsics = 0;
  double divisions = 0;  // Of indices.
  double iterations = 0;
  double entries = 0;         // Into loops.
  double waiting_cycles = 0;  // Along the longest chain of sums.

  std::array<double, 11> All() const {
    return {arithmetic, vector_loads, scalar_loads, stores,  scattered_lanes, prefetches,
            intrinsics, divisions,    iterations,   entries, waiting_cycles};
  }

  // On a core that starts two operations, two loads and one store in a cycle.
  double Cycles() const {
    const double loads = vector_loads + scalar_loads + prefetches + scattered_lanes;
    const double all = arithmetic + loads + stores + intrinsics + (2 * iterations);
    return std::max({arithmetic / 2, loads / 2, stores, waiting_cycles, all / 4}) +
           (2 * (divisions + entries));
  }
};

// The straight code of one loop's body, with all that is unrolled in it.
struct Stretch {
  Counts counts;
  double speedup = 1;  // From the parallel loop around it.
  double items = 1;    // Of that loop.
  double code = 0;     // Instructions in the program's text.
  // Of its largest tile.
  double rows = 0;
  double vectors = 0;
  double filled_lanes = 0;
  double rivals = 0;
};

bool IsStraight(const For* loop) {
  return loop->kind == LoopKind::kUnrolled || loop->kind == LoopKind::kVector;
}

class LoopSurvey {
 public:
  LoopSurvey(const LoopKernel& kernel, const FeatureContext& context) : context_(context) {
    for (const auto& [name, value] : std::views::zip(kernel.variables, context.variables))
      variables_[name] = value;
    for (const Buffer& buffer : kernel.parameters) Declare(buffer);
    for (const Buffer& buffer : kernel.results) Declare(buffer);
    runs_ = CountRuns(kernel.body, variables_);
    Survey(kernel.body, stretches.emplace_back());
  }

  std::deque<Stretch> stretches;
  Locality traffic;  // Over a whole call.
  double parallel_loops = 0;
  double block_threads = 0;
  double scratch_bytes = 0;

 private:
  double Declare(const Buffer& buffer) {
    return bytes_[buffer.name] = IndexValue(buffer.size, variables_) * ByteSize(buffer.dtype);
  }

  // The loops that the compiler turns into straight code around the current block.
  auto StraightLoops() const {
    return std::views::reverse(path_.loops) | std::views::take_while(IsStraight);
  }

  int64_t Lanes() const { return context_.vector_bytes / 4; }

  // How many instructions one run of the block takes for something that depends on `index`, or
  // without one on every counter.
  double Share(const Expr* index = nullptr) const {
    double share = 1;
    for (const For* loop : StraightLoops()) {
      const int64_t extent = std::max<int64_t>(loop->extent.value().integer, 1);
      const int64_t copies =
          loop->kind == LoopKind::kVector ? CeilQuotient(extent, Lanes()) : extent;
      share *= (index == nullptr || Mentions(*index, loop->variable) ? copies : 1.0) / extent;
    }
    return share;
  }

  // Between the lanes of a vector.
  int64_t LaneStride(const Expr& position) const {
    if (path_.loops.empty() || path_.loops.back()->kind != LoopKind::kVector) return 0;
    const std::string& lane = path_.loops.back()->variable;
    IndexValues values = variables_;
    const int64_t first = IndexValue(position, values);
    values[lane] = 1;
    return IndexValue(position, values) - first;
  }

  // What the statements of one block do, gathered before it is added up.
  struct Visit {
    double runs;
    Counts& counts;
    std::set<Expr> seen;
    std::vector<MemoryAccess> accesses;
  };

  void CountAccess(const Expr& place, bool is_store, Visit& visit) {
    if (!bytes_.contains(place.name())) return;  // It is a register.
    const Expr& position = place.operand(0);
    visit.accesses.push_back({position, 1.0 * ByteSize(place.dtype()), bytes_.at(place.name())});
    const int64_t stride = LaneStride(position);
    Counts& counts = visit.counts;
    if (stride != 0 && stride != 1) {
      counts.scattered_lanes += visit.runs * Share(&position) * Lanes();
    } else {
      (is_store      ? counts.stores
       : stride == 0 ? counts.scalar_loads
                     : counts.vector_loads) += visit.runs * Share(&position);
    }
  }

  void CountValue(const Expr& expr, Visit& visit) {
    if (expr.operands().empty() || !visit.seen.insert(expr).second) return;
    for (const Expr& operand : expr.operands()) CountValue(operand, visit);
    const ExprKind kind = expr.kind();
    if (kind == ExprKind::kLoad) {
      CountAccess(expr, false, visit);
    } else if (expr.dtype() != DType::kI64 && expr.dtype() != DType::kBool) {
      const bool is_function = ClassOf(kind) == ExprClass::kMathFunction;
      visit.counts.arithmetic += visit.runs * Share() * (is_function ? kFunctionOperations : 1);
    } else if (IsDivision(kind)) {
      visit.counts.divisions += visit.runs * Share(&expr) * ShareOfHoisted(expr);
    }
  }

  // An index is computed outside the innermost loops, if it does not depend on them.
  double ShareOfHoisted(const Expr& index) const {
    double share = 1;
    for (const For* loop : std::views::reverse(path_.loops) | std::views::drop_while(IsStraight)) {
      if (Mentions(index, loop->variable) || !loop->extent.AsInteger()) break;
      share /= std::max<int64_t>(*loop->extent.AsInteger(), 1);
    }
    return share;
  }

  void CountStore(const Store& store, Visit& visit, Stretch& stretch) {
    CountValue(store.value, visit);
    const Expr place = Expr::Load(store.buffer, store.value.dtype(), {store.index});
    CountAccess(place, true, visit);
    double rows = 1;
    double lanes = 1;
    for (const For* loop : StraightLoops()) {
      if (Mentions(store.index, loop->variable))
        (loop->kind == LoopKind::kVector ? lanes : rows) *= loop->extent.value().integer;
    }
    const double vectors = std::ceil(lanes / Lanes());
    if (visit.seen.contains(place) && !bytes_.contains(store.buffer)) {
      const double chain = kLatencyCycles * visit.runs / (rows * lanes);
      visit.counts.waiting_cycles = std::max(visit.counts.waiting_cycles, chain);
    }
    if (rows * vectors <= stretch.rows * stretch.vectors) return;
    stretch.rows = rows;
    stretch.vectors = vectors;
    stretch.filled_lanes = lanes / (vectors * Lanes());
  }

  void Survey(const For& loop, double entries, Stretch& around) {
    if (!runs_.contains(&loop.body)) return;
    path_.loops.push_back(&loop);
    if (IsStraight(&loop) || loop.extent == 1) {
      Survey(loop.body, around);
    } else {
      Stretch& stretch = stretches.emplace_back(Stretch{{}, around.speedup, around.items});
      stretch.counts.iterations = runs_.at(&loop.body);
      stretch.counts.entries = entries;
      const double extent = stretch.counts.iterations / entries;
      if (loop.kind == LoopKind::kThreads) block_threads = std::max(block_threads, extent);
      if (loop.kind == LoopKind::kParallel || loop.kind == LoopKind::kBlocks) {
        ++parallel_loops;
        stretch.items = std::round(extent);
        stretch.speedup = stretch.items / std::ceil(stretch.items / context_.workers);
      }
      Survey(loop.body, stretch);
    }
    path_.loops.pop_back();
  }

  void Survey(const Block& block, Stretch& stretch) {
    if (!runs_.contains(&block)) return;
    const size_t outer_lets = path_.lets.size();
    Visit visit{runs_.at(&block), stretch.counts};
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<For>(&statement)) {
        Survey(*loop, visit.runs, stretch);
      } else if (const auto* branch = std::get_if<If>(&statement)) {
        Survey(branch->then, stretch);
        Survey(branch->otherwise, stretch);
      } else if (const auto* let = std::get_if<Let>(&statement)) {
        CountValue(let->value, visit);
        if (let->value.dtype() == DType::kI64) path_.lets.push_back(let);
      } else if (const auto* store = std::get_if<Store>(&statement)) {
        CountStore(*store, visit, stretch);
      } else if (const auto* allocation = std::get_if<Allocate>(&statement)) {
        if (allocation->memory != Memory::kRegisters) scratch_bytes += Declare(allocation->buffer);
      } else {
        const bool is_prefetch = std::holds_alternative<Prefetch>(statement);
        (is_prefetch ? stretch.counts.prefetches : stretch.counts.intrinsics) += visit.runs;
      }
    }
    AddTraffic(visit, stretch);
    path_.lets.resize(outer_lets);
  }

  void AddTraffic(const Visit& visit, Stretch& stretch) {
    double copies = Share();
    for (const For* loop : StraightLoops()) copies *= loop->extent.value().integer;
    stretch.code += copies * visit.accesses.size();
    if (visit.accesses.empty()) return;
    const Locality locality = LocalityOf(visit.accesses, path_, variables_);
    for (size_t cache = 0; cache < kCacheBytes.size(); ++cache)
      traffic.missed_bytes[cache] += visit.runs * locality.missed_bytes[cache];
    traffic.near_stretches += visit.runs * locality.near_stretches;
    traffic.far_stretches += visit.runs * locality.far_stretches;
    stretch.rivals = std::max(stretch.rivals, locality.rivals);
  }

  const FeatureContext& context_;
  IndexValues variables_;
  BlockRuns runs_;
  std::map<std::string, double> bytes_;  // Of each buffer in memory.
  LoopPath path_;
};

}  // namespace

Features FeaturesOf(const LoopKernel& loops, const FeatureContext& context) {
  const LoopSurvey survey(loops, context);
  const auto size = [](double value) { return std::log2(1 + value); };
  // Counts are relative to the least that the kernel could take, in cycles of one core.
  const double computing = context.operations / context.vector_bytes;
  const double moving = context.bytes / 16;
  const double least = 1 + std::max(computing, moving);
  std::vector<double> features{size(least),
                               size(context.bytes),
                               size(context.operations / (1 + context.bytes)),
                               context.weight_bytes / (1 + context.bytes),
                               size(context.cycle_bytes),
                               size(context.workers)};

  std::array<double, 11> totals{};
  double cycles = 0;
  double parallel_cycles = 0;
  double code = 0;
  for (const Stretch& stretch : survey.stretches) {
    for (const auto& [total, count] : std::views::zip(totals, stretch.counts.All())) total += count;
    cycles += stretch.counts.Cycles();
    parallel_cycles += stretch.counts.Cycles() / stretch.speedup;
    code += stretch.code;
  }
  for (const double total : totals) features.push_back(total / least);
  for (const double bytes : survey.traffic.missed_bytes)
    features.append_range(std::array{bytes / least, bytes / (1 + context.bytes)});
  const double speedup = (1 + cycles) / (1 + parallel_cycles);
  const double missing =
      (survey.traffic.missed_bytes.front() / 64) + (survey.traffic.missed_bytes.back() / 16);
  features.append_range(std::array{
      survey.traffic.near_stretches / least, survey.traffic.far_stretches / least, cycles / least,
      parallel_cycles * context.workers / least, speedup / context.workers,
      (cycles + missing) / speedup * context.workers / least, size(code), survey.parallel_loops,
      size(survey.block_threads), size(survey.scratch_bytes)});

  const Stretch& hottest = *std::ranges::max_element(
      survey.stretches, {}, [](const Stretch& stretch) { return stretch.counts.Cycles(); });
  const Counts& hot = hottest.counts;
  features.append_range(std::array{
      hot.Cycles() / (1 + cycles), hottest.rows, hottest.vectors, hottest.rows * hottest.vectors,
      hottest.filled_lanes, hottest.rivals, size(hottest.items), size(hottest.code),
      size(hot.iterations / (1 + hot.entries)), hot.prefetches / (1 + hot.iterations),
      (hot.vector_loads + hot.scalar_loads) / (1 + hot.arithmetic)});
  return {features.begin(), features.end()};
}

}  // namespace granary
