// The tensors that a context keeps from one run to the next. A run writes each one's next value
// into a spare block, or after the current value in its own, or over a few rows that it has first
// saved in a journal. So a run that fails has only those rows to undo.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/memory.h"
#include "runtime/model_table.h"

namespace granary::runtime {

struct GpuContext;

class KeptState {
 public:
  struct Tensor {
    MemoryBlock current;
    MemoryBlock spare;
    int64_t* extents;
    bool is_extended;  // Whether this run's next value shares `current`.
    // If these are not 0, `spare` holds a journal: so many indices, and then their rows.
    int64_t saved_rows;
    int64_t row_bytes;

    MemoryBlock& Next() { return is_extended ? current : spare; }
  };

  // Returns the size of the memory that the constructor needs.
  static size_t BytesFor(List<State> table);
  // `memory` must be zeroed. `nothing` is the readable address that empty tensors get.
  KeptState(List<State> table, char* memory, char* nothing);
  // Keeps the tensors in device memory, which allows no journal. It must come before the first run,
  // and `gpu` must outlive Destroy. BeginRun must then be called inside OnGpu.
  void UseGpu(GpuContext& gpu);
  void Destroy();

  Tensor& operator[](size_t index) { return tensors_[index]; }

  // A run calls these two, and then one of the next two. The first binds the variables of the
  // state's shapes, once the inputs have bound theirs.
  GranaryStatus BindShapes(int64_t* registers, GranaryError* error);
  GranaryStatus BeginRun(GranaryError* error);
  void Commit(const int64_t* registers);
  void RollBack();

  // Does what a kJournal step says. An index that is out of range is left to the scatter.
  GranaryStatus Journal(size_t index, List<int64_t> rows, int64_t row_bytes, GranaryError* error);

  // runtime/c_interface.h describes these.
  void Reset() { has_values_ = false; }
  int64_t Length() const;
  GranaryStatus Truncate(int64_t length, GranaryError* error);
  GranaryStatus CopyFrom(const KeptState& other, GranaryError* error);

 private:
  enum class Direction : uint8_t { kSave, kRestore };

  int64_t BytesIn(size_t index) const;
  GranaryStatus ReserveCurrent(size_t index, int64_t bytes, Contents contents, GranaryError* error);
  GranaryStatus CopyValues(const KeptState& other, GranaryError* error);
  void CopyJournalledRows(size_t index, Direction direction);

  List<State> table_;
  Tensor* tensors_;
  GpuContext* gpu_ = nullptr;
  bool has_values_ = false;   // Until a run succeeds, the tensors stand for zeros.
  int64_t least_length_ = 0;  // The length after the last run that replaced a tensor.
};

}  // namespace granary::runtime
