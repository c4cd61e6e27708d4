// The interpreter's state, and how one thread changes it. Code is turned into closures, so that
// names are looked up once and not for every element. Names are never shadowed, so one slot for
// each thread serves each.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/loops/buffer_state.h"
#include "ir/loops/loops.h"

namespace granary {

class InterpreterState {
 public:
  using Value = std::function<Scalar()>;
  using Action = std::function<void()>;

  // A buffer: one for all threads, or registers, of which each has its own.
  struct Copies {
    std::vector<BufferState> states{1};

    BufferState& Of(const Moment& now) { return states[states.size() == 1 ? 0 : now.thread]; }
  };

  // `threads` is the most that any block has, or 1 on a CPU.
  explicit InterpreterState(int64_t threads) : threads_(threads) {}

  // These refer to the machine and to the code. They run as the thread of `now`.
  Value Prepare(const Expr& expr);
  Action Prepare(const Block& block);
  Action Prepare(const Statement& statement);

  // Its value in each thread.
  std::vector<Scalar>& VariableNamed(const std::string& name);
  Copies& BufferNamed(const std::string& name) { return buffers_[name]; }
  Status Reset(const Buffer& buffer);

  // Keeps the first failure, after which every loop ends.
  template <typename T>
  T Note(Result<T> result) {
    if (result) return *std::move(result);
    if (status) status = std::unexpected(std::move(result).error());
    return T();
  }

  Moment now;
  Status status;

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
  std::map<std::string, Copies> buffers_;
};

}  // namespace granary
