#include "ir/loops/lockstep.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <span>
#include <utility>

#include "ir/loops/warp.h"

namespace granary {
namespace {

using Threads = std::vector<int32_t>;  // Those that reach a statement, in rising order.
using JointAction = std::function<void(const Threads&)>;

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
  Lockstep(const For& launch, InterpreterState& machine)
      : launch_(launch), machine_(machine), copies_(BlockSize(launch)) {}

  void Run() {
    const For& over_threads = std::get<For>(launch_.body.back());
    Threads all(copies_.size());
    std::ranges::iota(all, 0);
    for (const int32_t thread : all)
      machine_.VariableNamed(over_threads.variable)[thread] = {thread};
    const JointAction body = Prepare(over_threads.body);

    Moment& now = machine_.now;
    const int64_t blocks = machine_.Prepare(launch_.extent)().integer;
    const int32_t number = now.launch + 1;
    for (int32_t block = 0; block < blocks && machine_.status; ++block) {
      now = {.launch = number, .block = block};
      std::ranges::fill(machine_.VariableNamed(launch_.variable), Scalar{block});
      for (const Statement& allocate : std::span(launch_.body).first(launch_.body.size() - 1))
        machine_.Prepare(allocate)();
      body(all);
      for (ThreadCopies& copies : copies_) machine_.Note(CheckArrived(std::exchange(copies, {})));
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

  JointAction InTurn(InterpreterState::Action action) {
    return [this, action = std::move(action)](const Threads& threads) {
      for (const int32_t thread : threads) {
        machine_.now.thread = thread;
        action();
      }
    };
  }

  std::pair<Threads, Threads> Split(const Threads& threads, const auto& condition) {
    std::pair<Threads, Threads> parts;
    for (const int32_t thread : threads) {
      machine_.now.thread = thread;
      (condition() ? parts.first : parts.second).push_back(thread);
    }
    return parts;
  }

  JointAction Prepare(const Block& block) {
    std::vector<JointAction> actions;
    for (const Statement& statement : block) actions.push_back(Prepare(statement));
    return [this, actions = std::move(actions)](const Threads& threads) {
      for (const JointAction& action : actions) {
        if (machine_.status && !threads.empty()) action(threads);
      }
    };
  }

  JointAction Prepare(const Statement& statement) {
    if (!HasIntrinsic(statement)) return InTurn(machine_.Prepare(statement));
    if (const auto* loop = std::get_if<For>(&statement)) return Prepare(*loop);
    if (const auto* branch = std::get_if<If>(&statement)) return Prepare(*branch);
    return Prepare(std::get<Intrinsic>(statement));
  }

  JointAction Prepare(const For& loop) {
    return [this, &counters = machine_.VariableNamed(loop.variable),
            extent = machine_.Prepare(loop.extent), body = Prepare(loop.body)](Threads threads) {
      for (int64_t counter = 0; !threads.empty() && machine_.status; ++counter) {
        threads = Split(threads, [&] { return counter < extent().integer; }).first;
        std::ranges::fill(counters, Scalar{counter});
        body(threads);
      }
    };
  }

  JointAction Prepare(const If& branch) {
    return [this, condition = machine_.Prepare(branch.condition), then = Prepare(branch.then),
            otherwise = Prepare(branch.otherwise)](const Threads& threads) {
      const auto [chosen, others] = Split(threads, [&] { return condition().integer != 0; });
      then(chosen);
      otherwise(others);
    };
  }

  JointAction Prepare(const Intrinsic& intrinsic) {
    switch (intrinsic.kind) {
      case IntrinsicKind::kBarrier:
        return [this](const Threads& threads) { machine_.Note(PassBarrier(threads)); };
      case IntrinsicKind::kCopyAsync:
        return InTurn(PrepareCopy(intrinsic.operands));
      case IntrinsicKind::kCommitCopies:
        return InTurn([this] { Own().committed.push_back(std::exchange(Own().open, {})); });
      case IntrinsicKind::kAwaitCopies:
        return InTurn([this, left = intrinsic.operands[0].value().integer] { Await(left); });
      default:
        return [this, &intrinsic,
                action = PrepareForWarp(intrinsic, machine_)](const Threads& threads) {
          machine_.Note(ForEachWarp(threads, intrinsic.kind, action));
        };
    }
  }

  Status PassBarrier(const Threads& threads) {
    if (threads.size() != copies_.size())
      return Fail("only {} of {} threads reach a barrier", threads.size(), copies_.size());
    ++machine_.now.barriers;
    return {};
  }

  static Status ForEachWarp(const Threads& threads, IntrinsicKind kind, const WarpAction& action) {
    for (size_t first = 0; first < threads.size(); first += kWarpSize) {
      const size_t last = first + kWarpSize - 1;
      if (last >= threads.size() || threads[first] % kWarpSize != 0 ||
          threads[last] != threads[first] + kWarpSize - 1) {
        return Fail("only part of a warp reaches {}", Name(kind));
      }
      GRANARY_TRY(action(threads[first]));
    }
    return {};
  }

  ThreadCopies& Own() { return copies_[machine_.now.thread]; }

  InterpreterState::Action PrepareCopy(const std::vector<Expr>& operands) {
    const auto start = [this, into = PreparePlace(operands[0], machine_),
                        from = PreparePlace(operands[1], machine_),
                        count = operands[2].value().integer,
                        condition = machine_.Prepare(operands[3])] -> Status {
      const auto [target, first] = into();
      const auto [source, source_first] = from();
      if (first % count != 0 || source_first % count != 0) return Fail("a copy is not aligned");
      const bool reads = condition().integer != 0;
      for (int64_t i = 0; i < count; ++i) {
        const Scalar value = GRANARY_TRY(source->Read(source_first + i, machine_.now));
        GRANARY_TRY(target->StartCopy(first + i, machine_.now));
        Own().open.push_back({target, first + i, reads ? value : Scalar{}});
      }
      return {};
    };
    return [this, start] { machine_.Note(start()); };
  }

  void Await(int64_t left) {
    for (auto& groups = Own().committed; std::ssize(groups) > left; groups.pop_front()) {
      for (const auto& [into, index, value] : groups.front())
        machine_.Note(into->FinishCopy(index, value, machine_.now));
    }
  }

  const For& launch_;
  InterpreterState& machine_;
  std::vector<ThreadCopies> copies_;
};

}  // namespace

void RunLaunch(const For& launch, InterpreterState& machine) { Lockstep(launch, machine).Run(); }

}  // namespace granary
