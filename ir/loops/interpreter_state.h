// The interpreter's variables and buffers, and the semantics of the statements that one thread runs
// by itself. Code is compiled to closures, so that names are looked up once rather than for every
// element. The IR has no shadowing, so each variable needs only one slot for each thread.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/loops/buffer_state.h"
#include "ir/loops/loops.h"
#include "ir/loops/traffic.h"

namespace granary {

class InterpreterState {
 public:
  using Value = std::function<Scalar()>;
  using Action = std::function<void()>;

  // The storage of one buffer. All threads share a single instance, except that each has its own
  // registers.
  struct BufferInstances {
    std::vector<BufferState> states{1};
    Memory memory = Memory::kGlobalScratch;

    BufferState& Of(const Epoch& now) { return states[states.size() == 1 ? 0 : now.thread]; }
  };

  // `threads` is the size of the largest thread block, or 1 for a CPU kernel.
  explicit InterpreterState(int64_t threads) : threads_(threads) {}

  // These return a closure that runs the code as the thread that `now` then names. Both this object
  // and the code must outlive the closure.
  Value Prepare(const Expr& expr);
  Action Prepare(const Block& block);
  Action Prepare(const Statement& statement);

  // Does that for the index of `place`, at which the code accesses `count` elements. The closure
  // also tells `counter` of the access.
  Value PrepareAccess(const Expr& place, int64_t count = 1);

  // Returns the variable's slot in each thread.
  std::vector<Scalar>& VariableNamed(const std::string& name);
  BufferInstances& BufferNamed(const std::string& name) { return buffers_[name]; }
  // Allocates `buffer` afresh, with no element initialised.
  Status Reset(const Buffer& buffer);

  // Returns the value in `result`. On an error it returns a default value and records the first
  // such error in `status`, which ends every loop.
  template <typename T>
  T Unwrap(Result<T> result) {
    if (result) return *std::move(result);
    if (status) status = std::unexpected(std::move(result).error());
    return T();
  }

  Epoch now;
  Status status;
  std::optional<TrafficCounter> counter;  // It must be set before anything is prepared.

 private:
  Action Prepare(const For& loop);
  Action Prepare(const If& branch);
  Action Prepare(const Let& let);
  Action Prepare(const Allocate& allocate);
  Action Prepare(const Store& store);
  static Action Prepare(const Prefetch& prefetch);
  static Action Prepare(const Intrinsic& intrinsic);

  int64_t threads_;
  std::map<std::string, std::vector<Scalar>> variables_;
  std::map<std::string, BufferInstances> buffers_;
};

}  // namespace granary
