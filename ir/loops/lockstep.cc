#include "ir/loops/lockstep.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "ir/loops/tile_intrinsics.h"
#include "ir/loops/warp_intrinsics.h"

namespace granary {
namespace {

using Threads = std::vector<int32_t>;  // The active threads, in ascending order.
using LockstepAction = std::function<void(const Threads&)>;

bool HasIntrinsic(const Block& block);

bool HasIntrinsic(const Statement& statement) {
  if (const auto* loop = std::get_if<For>(&statement)) return HasIntrinsic(loop->body);
  if (const auto* branch = std::get_if<If>(&statement))
    return HasIntrinsic(branch->then) || HasIntrinsic(branch->otherwise);
  return std::holds_alternative<Intrinsic>(statement);
}

bool HasIntrinsic(const Block& block) {
  return std::ranges::any_of(block, [](const Statement& each) { return HasIntrinsic(each); });
}

class Lockstep {
 public:
  Lockstep(const For& launch, InterpreterState& interpreter)
      : launch_(launch),
        interpreter_(interpreter),
        copies_(BlockSize(launch)),
        tiles_(interpreter) {}

  void Run() {
    const For& over_threads = std::get<For>(launch_.body.back());
    Threads all(copies_.size());
    std::ranges::iota(all, 0);
    for (const int32_t thread : all)
      interpreter_.VariableNamed(over_threads.variable)[thread] = {thread};
    const LockstepAction body = Prepare(over_threads.body);

    Epoch& now = interpreter_.now;
    const int64_t blocks = interpreter_.Prepare(launch_.extent)().integer;
    const int32_t number = now.launch + 1;
    for (int32_t block = 0; block < blocks && interpreter_.status; ++block) {
      now = {.launch = number, .block = block};
      std::ranges::fill(interpreter_.VariableNamed(launch_.variable), Scalar{block});
      for (const Statement& allocate : std::span(launch_.body).first(launch_.body.size() - 1))
        interpreter_.Prepare(allocate)();
      body(all);
      for (ThreadCopies& copies : copies_)
        interpreter_.Unwrap(CheckArrived(std::exchange(copies, {})));
      interpreter_.Unwrap(tiles_.EndBlock());
    }
    now = {.launch = number};
  }

 private:
  struct CopiedElement {
    BufferState* into;
    int64_t index;
    Scalar value;
  };
  using Group = std::vector<CopiedElement>;

  struct ThreadCopies {
    std::deque<Group> committed;
    Group open;
  };

  static Status CheckArrived(const ThreadCopies& copies) {
    if (copies.open.empty() && std::ranges::all_of(copies.committed, &Group::empty)) return {};
    return Fail("a block ends while its copies are under way");
  }

  LockstepAction InTurn(InterpreterState::Action action) {
    return [this, action = std::move(action)](const Threads& threads) {
      for (const int32_t thread : threads) {
        interpreter_.now.thread = thread;
        action();
      }
    };
  }

  std::pair<Threads, Threads> Split(const Threads& threads, const auto& condition) {
    std::pair<Threads, Threads> parts;
    for (const int32_t thread : threads) {
      interpreter_.now.thread = thread;
      (condition() ? parts.first : parts.second).push_back(thread);
    }
    return parts;
  }

  LockstepAction Prepare(const Block& block) {
    std::vector<LockstepAction> actions;
    for (const Statement& statement : block) actions.push_back(Prepare(statement));
    return [this, actions = std::move(actions)](const Threads& threads) {
      for (const LockstepAction& action : actions) {
        if (interpreter_.status && !threads.empty()) action(threads);
      }
    };
  }

  LockstepAction Prepare(const Statement& statement) {
    if (!HasIntrinsic(statement)) return InTurn(interpreter_.Prepare(statement));
    if (const auto* loop = std::get_if<For>(&statement)) return Prepare(*loop);
    if (const auto* branch = std::get_if<If>(&statement)) return Prepare(*branch);
    return Prepare(std::get<Intrinsic>(statement));
  }

  LockstepAction Prepare(const For& loop) {
    return
        [this, &counters = interpreter_.VariableNamed(loop.variable),
         extent = interpreter_.Prepare(loop.extent), body = Prepare(loop.body)](Threads threads) {
          for (int64_t counter = 0; !threads.empty() && interpreter_.status; ++counter) {
            threads = Split(threads, [&] { return counter < extent().integer; }).first;
            std::ranges::fill(counters, Scalar{counter});
            body(threads);
          }
        };
  }

  LockstepAction Prepare(const If& branch) {
    return [this, condition = interpreter_.Prepare(branch.condition), then = Prepare(branch.then),
            otherwise = Prepare(branch.otherwise)](const Threads& threads) {
      const auto [chosen, others] = Split(threads, [&] { return condition().integer != 0; });
      then(chosen);
      otherwise(others);
    };
  }

  LockstepAction Prepare(const Intrinsic& intrinsic) {
    switch (intrinsic.kind) {
      case IntrinsicKind::kBarrier:
        return [this](const Threads& threads) { interpreter_.Unwrap(PassBarrier(threads)); };
      case IntrinsicKind::kCopyAsync:
        return InTurn(PrepareCopy(intrinsic.operands));
      case IntrinsicKind::kCommitCopies:
        return InTurn([this] { Own().committed.push_back(std::exchange(Own().open, {})); });
      case IntrinsicKind::kAwaitCopies:
        return InTurn([this, left = intrinsic.operands[0].value().integer] { Await(left); });
      case IntrinsicKind::kInitArrivals:
      case IntrinsicKind::kCopyTile:
        return InTurn([this, action = tiles_.Prepare(intrinsic)] {
          interpreter_.Unwrap(action(interpreter_.now.thread));
        });
      case IntrinsicKind::kAwaitTiles:
        return InGroups(copies_.size(), "block", intrinsic.kind, tiles_.Prepare(intrinsic));
      case IntrinsicKind::kMultiplyTiles:
      case IntrinsicKind::kAwaitProducts:
        return InGroups(kWarpgroupSize, "warpgroup", intrinsic.kind, tiles_.Prepare(intrinsic));
      default:
        return InGroups(kWarpSize, "warp", intrinsic.kind, PrepareForWarp(intrinsic, interpreter_));
    }
  }

  Status PassBarrier(const Threads& threads) {
    if (threads.size() != copies_.size())
      return Fail("only {} of {} threads reach a barrier", threads.size(), copies_.size());
    ++interpreter_.now.barriers;
    return {};
  }

  // Runs `action` once for each group of `size` threads, all of which must be active.
  LockstepAction InGroups(size_t size, std::string_view group, IntrinsicKind kind,
                          const WarpAction& action) {
    const auto run = [=](const Threads& threads) -> Status {
      for (size_t first = 0; first < threads.size(); first += size) {
        const size_t last = first + size - 1;
        if (last >= threads.size() || threads[first] % size != 0 ||
            threads[last] - threads[first] != static_cast<int32_t>(size) - 1) {
          return Fail("only part of a {} reaches {}", group, Name(kind));
        }
        GRANARY_TRY(action(threads[first]));
      }
      return {};
    };
    return [this, run](const Threads& threads) { interpreter_.Unwrap(run(threads)); };
  }

  ThreadCopies& Own() { return copies_[interpreter_.now.thread]; }

  InterpreterState::Action PrepareCopy(const std::vector<Expr>& operands) {
    const auto start = [this, into = interpreter_.PreparePlace(operands[0]),
                        from = interpreter_.PreparePlace(operands[1]),
                        count = operands[2].value().integer,
                        condition = interpreter_.Prepare(operands[3])] -> Status {
      const auto [target, first] = into();
      const auto [source, source_first] = from();
      if (first % count != 0 || source_first % count != 0) return Fail("a copy is not aligned");
      const bool reads = condition().integer != 0;
      for (int64_t i = 0; i < count; ++i) {
        const Scalar value = GRANARY_TRY(source->Read(source_first + i, interpreter_.now));
        GRANARY_TRY(target->StartCopy(first + i, interpreter_.now));
        Own().open.push_back({target, first + i, reads ? value : Scalar{}});
      }
      return {};
    };
    return [this, start] { interpreter_.Unwrap(start()); };
  }

  void Await(int64_t left) {
    for (auto& groups = Own().committed; std::ssize(groups) > left; groups.pop_front()) {
      for (const auto& [into, index, value] : groups.front())
        interpreter_.Unwrap(into->FinishCopy(index, value, interpreter_.now));
    }
  }

  const For& launch_;
  InterpreterState& interpreter_;
  std::vector<ThreadCopies> copies_;
  TileIntrinsics tiles_;
};

}  // namespace

void RunLaunch(const For& launch, InterpreterState& interpreter) {
  Lockstep(launch, interpreter).Run();
}

}  // namespace granary
