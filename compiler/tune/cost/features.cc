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

constexpr double kLatencyCycles = 4;        // The latency of adding to an accumulator.
constexpr double kFunctionOperations = 16;  // The cost of exp and similar functions.

// Counts the instructions that one call of the kernel executes.
struct InstructionCounts {
  double arithmetic = 0;
  double vector_loads = 0;
  double scalar_loads = 0;
  double stores = 0;
  double scattered_lanes = 0;  // Loaded or stored one by one.
  double prefetches = 0;
  double intrinsics = 0;
  double divisions = 0;  // Only those in index arithmetic.
  double iterations = 0;
  double entries = 0;         // How often a loop is entered.
  double waiting_cycles = 0;  // The longest chain of dependent accumulations.

  std::array<double, 11> All() const {
    return {arithmetic, vector_loads, scalar_loads, stores,  scattered_lanes, prefetches,
            intrinsics, divisions,    iterations,   entries, waiting_cycles};
  }

  // Estimates the cycles on a core that issues two arithmetic operations, two loads and one store
  // in each cycle.
  double Cycles() const {
    const double loads = vector_loads + scalar_loads + prefetches + scattered_lanes;
    const double all = arithmetic + loads + stores + intrinsics + (2 * iterations);
    return std::max({arithmetic / 2, loads / 2, stores, waiting_cycles, all / 4}) +
           (2 * (divisions + entries));
  }
};

// Summarises the straight-line code of one loop's body, including the unrolled and vector loops in
// it.
struct LoopBody {
  InstructionCounts counts;
  double speedup = 1;  // From the parallel loop around it.
  double items = 1;    // The iterations of that parallel loop.
  double code = 0;     // The code's size, counted in memory accesses after unrolling.
  // The shape of its largest register tile.
  double rows = 0;
  double vectors = 0;
  double filled_lanes = 0;
  double set_conflicts = 0;
};

bool IsUnrolledOrVector(const For* loop) {
  return loop->kind == LoopKind::kUnrolled || loop->kind == LoopKind::kVector;
}

class LoopAnalysis {
 public:
  LoopAnalysis(const LoopKernel& kernel, const FeatureContext& context) : context_(context) {
    for (const auto& [name, value] : std::views::zip(kernel.variables, context.variables))
      variables_[name] = value;
    for (const Buffer& buffer : kernel.parameters) Declare(buffer);
    for (const Buffer& buffer : kernel.results) Declare(buffer);
    runs_ = CountRuns(kernel.body, variables_);
    Analyze(kernel.body, bodies.emplace_back());
  }

  std::deque<LoopBody> bodies;
  Locality traffic;  // Over a whole call.
  double parallel_loops = 0;
  double block_threads = 0;
  double scratch_bytes = 0;

 private:
  double Declare(const Buffer& buffer) {
    return bytes_[buffer.name] = IndexValue(buffer.size, variables_) * ByteSize(buffer.dtype);
  }

  // The loops that the compiler turns into straight code around the current block.
  auto UnrolledLoops() const {
    return std::views::reverse(path_.loops) | std::views::take_while(IsUnrolledOrVector);
  }

  int64_t Lanes() const { return context_.vector_bytes / 4; }

  // Returns the instructions per run of the block for an operation that depends on `index`, or
  // without an index on every counter. It is below 1 where vector lanes or unrolled copies share
  // one.
  double Share(const Expr* index = nullptr) const {
    double share = 1;
    for (const For* loop : UnrolledLoops()) {
      const int64_t extent = std::max<int64_t>(loop->extent.value().integer, 1);
      const int64_t copies =
          loop->kind == LoopKind::kVector ? CeilQuotient(extent, Lanes()) : extent;
      share *= (index == nullptr || Mentions(*index, loop->variable) ? copies : 1.0) / extent;
    }
    return share;
  }

  // Returns how far `position` moves from one vector lane to the next, or 0 outside a vector loop.
  int64_t LaneStride(const Expr& position) const {
    if (path_.loops.empty() || path_.loops.back()->kind != LoopKind::kVector) return 0;
    const std::string& lane = path_.loops.back()->variable;
    IndexValues values = variables_;
    const int64_t first = IndexValue(position, values);
    values[lane] = 1;
    return IndexValue(position, values) - first;
  }

  // Collects what the statements of one block do.
  struct BlockState {
    double runs;
    InstructionCounts& counts;
    std::set<Expr> seen;
    std::vector<MemoryAccess> accesses;
  };

  void CountAccess(const Expr& place, bool is_store, BlockState& state) {
    if (!bytes_.contains(place.name())) return;  // It is a register.
    const Expr& position = place.operand(0);
    state.accesses.push_back({position, 1.0 * ByteSize(place.dtype()), bytes_.at(place.name())});
    const int64_t stride = LaneStride(position);
    InstructionCounts& counts = state.counts;
    if (stride != 0 && stride != 1) {
      counts.scattered_lanes += state.runs * Share(&position) * Lanes();
    } else {
      (is_store      ? counts.stores
       : stride == 0 ? counts.scalar_loads
                     : counts.vector_loads) += state.runs * Share(&position);
    }
  }

  void CountValue(const Expr& expr, BlockState& state) {
    if (expr.operands().empty() || !state.seen.insert(expr).second) return;
    for (const Expr& operand : expr.operands()) CountValue(operand, state);
    const ExprKind kind = expr.kind();
    if (kind == ExprKind::kLoad) {
      CountAccess(expr, false, state);
    } else if (expr.dtype() != DType::kI64 && expr.dtype() != DType::kBool) {
      const bool is_function = ClassOf(kind) == ExprClass::kMathFunction;
      state.counts.arithmetic += state.runs * Share() * (is_function ? kFunctionOperations : 1);
    } else if (IsDivision(kind)) {
      state.counts.divisions += state.runs * Share(&expr) * ShareOfHoisted(expr);
    }
  }

  // Returns the fraction of runs that compute `index`, given that it is hoisted out of the
  // innermost loops on which it does not depend.
  double ShareOfHoisted(const Expr& index) const {
    double share = 1;
    for (const For* loop :
         std::views::reverse(path_.loops) | std::views::drop_while(IsUnrolledOrVector)) {
      if (Mentions(index, loop->variable) || !loop->extent.AsInteger()) break;
      share /= std::max<int64_t>(*loop->extent.AsInteger(), 1);
    }
    return share;
  }

  void CountStore(const Store& store, BlockState& state, LoopBody& body) {
    CountValue(store.value, state);
    const Expr place = Expr::Load(store.buffer, store.value.dtype(), {store.index});
    CountAccess(place, true, state);
    double rows = 1;
    double lanes = 1;
    for (const For* loop : UnrolledLoops()) {
      if (Mentions(store.index, loop->variable))
        (loop->kind == LoopKind::kVector ? lanes : rows) *= loop->extent.value().integer;
    }
    const double vectors = std::ceil(lanes / Lanes());
    if (state.seen.contains(place) && !bytes_.contains(store.buffer)) {
      const double chain = kLatencyCycles * state.runs / (rows * lanes);
      state.counts.waiting_cycles = std::max(state.counts.waiting_cycles, chain);
    }
    if (rows * vectors <= body.rows * body.vectors) return;
    body.rows = rows;
    body.vectors = vectors;
    body.filled_lanes = lanes / (vectors * Lanes());
  }

  void Analyze(const For& loop, double entries, LoopBody& around) {
    if (!runs_.contains(&loop.body)) return;
    path_.loops.push_back(&loop);
    if (IsUnrolledOrVector(&loop) || loop.extent == 1) {
      Analyze(loop.body, around);
    } else {
      LoopBody& body = bodies.emplace_back(LoopBody{{}, around.speedup, around.items});
      body.counts.iterations = runs_.at(&loop.body);
      body.counts.entries = entries;
      const double extent = body.counts.iterations / entries;
      if (loop.kind == LoopKind::kThreads) block_threads = std::max(block_threads, extent);
      if (loop.kind == LoopKind::kParallel || loop.kind == LoopKind::kBlocks) {
        ++parallel_loops;
        body.items = std::round(extent);
        body.speedup = body.items / std::ceil(body.items / context_.workers);
      }
      Analyze(loop.body, body);
    }
    path_.loops.pop_back();
  }

  void Analyze(const Block& block, LoopBody& body) {
    if (!runs_.contains(&block)) return;
    const size_t outer_lets = path_.lets.size();
    BlockState state{runs_.at(&block), body.counts};
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<For>(&statement)) {
        Analyze(*loop, state.runs, body);
      } else if (const auto* branch = std::get_if<If>(&statement)) {
        Analyze(branch->then, body);
        Analyze(branch->otherwise, body);
      } else if (const auto* let = std::get_if<Let>(&statement)) {
        CountValue(let->value, state);
        if (let->value.dtype() == DType::kI64) path_.lets.push_back(let);
      } else if (const auto* store = std::get_if<Store>(&statement)) {
        CountStore(*store, state, body);
      } else if (const auto* allocation = std::get_if<Allocate>(&statement)) {
        if (allocation->memory != Memory::kRegisters) scratch_bytes += Declare(allocation->buffer);
      } else {
        const bool is_prefetch = std::holds_alternative<Prefetch>(statement);
        (is_prefetch ? body.counts.prefetches : body.counts.intrinsics) += state.runs;
      }
    }
    AddTraffic(state, body);
    path_.lets.resize(outer_lets);
  }

  void AddTraffic(const BlockState& state, LoopBody& body) {
    double copies = Share();
    for (const For* loop : UnrolledLoops()) copies *= loop->extent.value().integer;
    body.code += copies * state.accesses.size();
    if (state.accesses.empty()) return;
    const Locality locality = LocalityOf(state.accesses, path_, variables_);
    for (size_t cache = 0; cache < kCacheBytes.size(); ++cache)
      traffic.missed_bytes[cache] += state.runs * locality.missed_bytes[cache];
    traffic.near_segments += state.runs * locality.near_segments;
    traffic.far_segments += state.runs * locality.far_segments;
    body.set_conflicts = std::max(body.set_conflicts, locality.set_conflicts);
  }

  const FeatureContext& context_;
  IndexValues variables_;
  BlockRuns runs_;
  std::map<std::string, double> bytes_;  // The size of each buffer that is in memory.
  LoopPath path_;
};

}  // namespace

Features FeaturesOf(const LoopKernel& loops, const FeatureContext& context) {
  const LoopAnalysis analysis(loops, context);
  const auto size = [](double value) { return std::log2(1 + value); };
  // Counts are divided by a roofline bound on the kernel's time, in cycles of one core.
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
  for (const LoopBody& body : analysis.bodies) {
    for (const auto& [total, count] : std::views::zip(totals, body.counts.All())) total += count;
    cycles += body.counts.Cycles();
    parallel_cycles += body.counts.Cycles() / body.speedup;
    code += body.code;
  }
  for (const double total : totals) features.push_back(total / least);
  for (const double bytes : analysis.traffic.missed_bytes)
    features.append_range(std::array{bytes / least, bytes / (1 + context.bytes)});
  const double speedup = (1 + cycles) / (1 + parallel_cycles);
  const double missing =
      (analysis.traffic.missed_bytes.front() / 64) + (analysis.traffic.missed_bytes.back() / 16);
  features.append_range(std::array{
      analysis.traffic.near_segments / least, analysis.traffic.far_segments / least, cycles / least,
      parallel_cycles * context.workers / least, speedup / context.workers,
      (cycles + missing) / speedup * context.workers / least, size(code), analysis.parallel_loops,
      size(analysis.block_threads), size(analysis.scratch_bytes)});

  const LoopBody& hottest = *std::ranges::max_element(
      analysis.bodies, {}, [](const LoopBody& body) { return body.counts.Cycles(); });
  const InstructionCounts& hot = hottest.counts;
  features.append_range(std::array{
      hot.Cycles() / (1 + cycles), hottest.rows, hottest.vectors, hottest.rows * hottest.vectors,
      hottest.filled_lanes, hottest.set_conflicts, size(hottest.items), size(hottest.code),
      size(hot.iterations / (1 + hot.entries)), hot.prefetches / (1 + hot.iterations),
      (hot.vector_loads + hot.scalar_loads) / (1 + hot.arithmetic)});
  return {features.begin(), features.end()};
}

}  // namespace granary
