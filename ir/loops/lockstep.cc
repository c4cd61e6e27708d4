#include "ir/loops/lockstep.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "ir/loops/fragments.h"

namespace granary {
namespace {

using Threads = std::vector<int32_t>;  // The active threads, in ascending order.
using LockstepAction = std::function<void(const Threads&)>;
using WarpAction = std::function<Status(int32_t first_thread)>;

// Returns the buffer and the index that an intrinsic's operand names in the current thread.
using PlaceAction = std::function<std::pair<BufferState*, int64_t>()>;

PlaceAction PreparePlace(const Expr& place, InterpreterState& interpreter, int64_t count = 1) {
  return [&interpreter, &buffer = interpreter.BufferNamed(place.name()),
          index = interpreter.PrepareAccess(place, count)] {
    return std::pair(&buffer.Of(interpreter.now), index().integer);
  };
}

// Calls `visit` for each lane of a warp, with that lane as the current thread.
Status ForEachLane(InterpreterState& interpreter, int32_t first_thread, const auto& visit) {
  for (int32_t lane = 0; lane < kWarpSize; ++lane) {
    interpreter.now.thread = first_thread + lane;
    GRANARY_TRY(visit(lane));
  }
  return {};
}

WarpAction PrepareShuffle(const std::vector<Expr>& operands, InterpreterState& interpreter) {
  return [&interpreter, into = PreparePlace(operands[0], interpreter),
          value = interpreter.Prepare(operands[1]),
          mask = operands[2].value().integer](int32_t first_thread) -> Status {
    std::array<Scalar, kWarpSize> values;
    GRANARY_TRY(ForEachLane(interpreter, first_thread, [&](int32_t lane) {
      values[lane] = value();
      return Status();
    }));
    return ForEachLane(interpreter, first_thread, [&](int32_t lane) {
      const auto [state, index] = into();
      return state->Write(index, values[lane ^ mask], interpreter.now);
    });
  };
}

WarpAction PrepareLoad(const Intrinsic& load, InterpreterState& interpreter) {
  const int64_t length = kWidestAccessBytes / ByteSize(load.operands[0].dtype());
  return [&interpreter, into = PreparePlace(load.operands[0], interpreter),
          from = PreparePlace(load.operands[1], interpreter, length), length,
          transposes =
              load.kind == IntrinsicKind::kLoadMatricesTransposed](int32_t first_thread) -> Status {
    std::array<std::pair<BufferState*, int64_t>, kWarpSize> rows;
    GRANARY_TRY(ForEachLane(interpreter, first_thread, [&](int32_t lane) -> Status {
      rows[lane] = from();
      if (rows[lane].second % length != 0) return Fail("a row of a matrix is not aligned");
      return {};
    }));
    const int64_t run = length / 4;
    return ForEachLane(interpreter, first_thread, [&](int32_t lane) -> Status {
      const auto [registers, first] = into();
      for (int64_t element = 0; element < 4 * run; ++element) {
        int64_t row = lane / 4;
        int64_t column = (lane % 4 * run) + (element % run);
        if (transposes) std::swap(row, column);
        const auto [state, start] = rows[(element / run * 8) + row];
        const Scalar value = GRANARY_TRY(state->Read(start + column, interpreter.now));
        GRANARY_TRY(registers->Write(first + element, value, interpreter.now));
      }
      return {};
    });
  };
}

// Rounds to ten bits of mantissa, with ties away from zero.
double RoundToTf32(double value) {
  constexpr uint32_t kLastPlace = 1 << 13;
  if (!std::isfinite(value)) return value;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + (kLastPlace / 2)) & ~(kLastPlace - 1));
}

// A matrix whose elements lie in the registers of a warp.
class Fragment {
 public:
  Fragment(const Expr& place, const FragmentLayout& layout, InterpreterState& interpreter)
      : interpreter_(interpreter),
        dtype_(place.dtype()),
        place_(PreparePlace(place, interpreter)),
        layout_(layout) {
    for (int64_t lane = 0; lane < kWarpSize; ++lane) {
      for (int64_t element = 0; element < layout.ElementsPerLane(); ++element) {
        const auto [line, position] = layout.PlaceOf(lane, element);
        positions_.push_back((line * layout.length + position).value().integer);
      }
    }
  }

  // Gathers the matrix from all lanes, line by line.
  Result<std::vector<double>> Read(int32_t first_thread) const {
    std::vector<double> matrix(positions_.size());
    GRANARY_TRY(ForEachElement(first_thread, [&](BufferState& state, int64_t index, int64_t at) {
      return state.Read(index, interpreter_.now).transform([&](Scalar x) {
        matrix[at] = IsFloat(dtype_) ? x.real() : static_cast<double>(x.integer);
      });
    }));
    return matrix;
  }

  Status Write(int32_t first_thread, const std::vector<double>& matrix) const {
    return ForEachElement(first_thread, [&](BufferState& state, int64_t index, int64_t at) {
      const Scalar sum =
          IsFloat(dtype_) ? Scalar::Real(matrix[at]) : Scalar{static_cast<int64_t>(matrix[at])};
      return state.Write(index, Narrow(dtype_, sum), interpreter_.now);
    });
  }

 private:
  Status ForEachElement(int32_t first_thread, const auto& visit) const {
    const int64_t count = layout_.ElementsPerLane();
    return ForEachLane(interpreter_, first_thread, [&](int32_t lane) -> Status {
      const auto [state, first] = place_();
      for (int64_t i = 0; i < count; ++i)
        GRANARY_TRY(visit(*state, first + i, positions_[(lane * count) + i]));
      return {};
    });
  }

  InterpreterState& interpreter_;
  DType dtype_;
  PlaceAction place_;
  FragmentLayout layout_;
  std::vector<int64_t> positions_;  // The offset in the matrix of each element of each lane.
};

WarpAction PrepareMultiply(const std::vector<Expr>& operands, InterpreterState& interpreter) {
  const DType dtype = operands[1].dtype();
  const FragmentLayouts layouts = FragmentsOf(dtype);
  return [dtype, layouts, sums = Fragment(operands[0], layouts.sums, interpreter),
          left = Fragment(operands[1], layouts.left, interpreter),
          right =
              Fragment(operands[2], layouts.right, interpreter)](int32_t first_thread) -> Status {
    std::array factors{GRANARY_TRY(left.Read(first_thread)), GRANARY_TRY(right.Read(first_thread))};
    for (std::vector<double>& factor : factors) {
      if (dtype == DType::kF32) std::ranges::transform(factor, factor.begin(), RoundToTf32);
    }
    std::vector<double> matrix = GRANARY_TRY(sums.Read(first_thread));
    const int64_t columns = layouts.sums.length;
    const int64_t depth = layouts.left.length;
    for (int64_t at = 0; at < std::ssize(matrix); ++at) {
      for (int64_t k = 0; k < depth; ++k)
        matrix[at] +=
            factors[0][(at / columns * depth) + k] * factors[1][(at % columns * depth) + k];
    }
    return sums.Write(first_thread, matrix);
  };
}

// Prepares one of the intrinsics in which the lanes of a warp exchange values.
WarpAction PrepareForWarp(const Intrinsic& intrinsic, InterpreterState& interpreter) {
  switch (intrinsic.kind) {
    case IntrinsicKind::kShuffle:
      return PrepareShuffle(intrinsic.operands, interpreter);
    case IntrinsicKind::kMultiplyFragments:
      return PrepareMultiply(intrinsic.operands, interpreter);
    default:
      return PrepareLoad(intrinsic, interpreter);
  }
}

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
      : launch_(launch), interpreter_(interpreter), copies_(BlockSize(launch)) {}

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
        if (interpreter_.counter) interpreter_.counter->Flush();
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
      default:
        return [this, &intrinsic,
                action = PrepareForWarp(intrinsic, interpreter_)](const Threads& threads) {
          interpreter_.Unwrap(ForEachWarp(threads, intrinsic.kind, action));
        };
    }
  }

  Status PassBarrier(const Threads& threads) {
    if (threads.size() != copies_.size())
      return Fail("only {} of {} threads reach a barrier", threads.size(), copies_.size());
    ++interpreter_.now.barriers;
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

  ThreadCopies& Own() { return copies_[interpreter_.now.thread]; }

  InterpreterState::Action PrepareCopy(const std::vector<Expr>& operands) {
    const int64_t count = operands[2].value().integer;
    const auto start = [this, into = PreparePlace(operands[0], interpreter_, count),
                        from = PreparePlace(operands[1], interpreter_, count), count,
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
};

}  // namespace

void RunLaunch(const For& launch, InterpreterState& interpreter) {
  Lockstep(launch, interpreter).Run();
}

}  // namespace granary
