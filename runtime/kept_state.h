// The tensors that a context keeps from one run to the next. A run writes each one's next value
// either into a second block, or after the current value in its own. Neither touches the current
// value, so a run that fails needs no undoing.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/memory.h"
#include "runtime/model_table.h"

namespace granary::runtime {

class KeptState {
 public:
  struct Tensor {
    MemoryBlock current;
    MemoryBlock spare;
    int64_t* extents;
    bool is_extended;  // Whether this run's next value shares `current`.

    MemoryBlock& Next() { return is_extended ? current : spare; }
  };

  // Returns the size of the memory that the constructor needs.
  static size_t BytesFor(List<State> table);
  // `memory` must be zeroed. `nothing` is the readable address that empty tensors get.
  KeptState(List<State> table, char* memory, char* nothing);
  void Destroy();

  Tensor& operator[](size_t index) { return tensors_[index]; }

  // A run calls these three in order, but the last only if it succeeds. The first binds the
  // variables of the state's shapes, once the inputs have bound theirs.
  GranaryStatus BindShapes(int64_t* registers, GranaryError* error);
  GranaryStatus BeginRun(GranaryError* error);
  void Commit(const int64_t* registers);

  // runtime/c_interface.h describes these.
  int64_t Length() const;
  GranaryStatus Truncate(int64_t length, GranaryError* error);
  GranaryStatus CopyFrom(const KeptState& other, GranaryError* error);

 private:
  int64_t BytesIn(size_t index) const;

  List<State> table_;
  Tensor* tensors_;
  bool has_values_ = false;   // Until a run succeeds, the tensors stand for zeros.
  int64_t least_length_ = 0;  // The length after the last run that replaced a tensor.
};

}  // namespace granary::runtime
