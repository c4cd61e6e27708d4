#include "runtime/kept_state.h"

#include <string.h>

#include "runtime/arguments.h"
#include "runtime/gpu_context.h"
#include "runtime/report.h"

namespace granary::runtime {
namespace {

void ReadExtents(List<Register> from, const int64_t* registers, int64_t* into) {
  for (const Register extent : from) *into++ = registers[extent];
}

// A merged decoder gives its cross-attention's cache only at its first step. Later it gives a
// placeholder with an empty batch, which no run could take as its state.
bool IsPlaceholder(const State& state, const int64_t* registers) {
  for (size_t axis = 0; axis < state.next_extents.size; ++axis) {
    if (registers[state.next_extents[axis]] == 0 && registers[state.initial_extents[axis]] != 0)
      return true;
  }
  return false;
}

}  // namespace

size_t KeptState::BytesFor(List<State> table) {
  size_t bytes = table.size * sizeof(Tensor);
  for (const State& state : table) bytes += state.current.extents.size * sizeof(int64_t);
  return bytes;
}

KeptState::KeptState(List<State> table, char* memory, char* nothing)
    : table_(table), tensors_(reinterpret_cast<Tensor*>(memory)) {
  auto* extents = reinterpret_cast<int64_t*>(tensors_ + table.size);
  for (size_t i = 0; i < table.size; ++i) {
    tensors_[i].current.start = tensors_[i].spare.start = nothing;
    tensors_[i].extents = extents;
    extents += table[i].current.extents.size;
  }
}

void KeptState::UseGpu(GpuContext& gpu) {
  gpu_ = &gpu;
  for (size_t i = 0; i < table_.size; ++i)
    tensors_[i].current.start = tensors_[i].spare.start = gpu.nothing;
}

void KeptState::Destroy() {
  const auto release = [&](Mapping mapping) {
    if (gpu_ == nullptr) return Unmap(mapping);
    if (mapping.start == nullptr) return;
    OnGpu(*gpu_->model, nullptr, [&] {
      gpu_->model->driver.free(mapping.start);
      return GRANARY_OK;
    });
  };
  for (size_t i = 0; i < table_.size; ++i) {
    release(tensors_[i].current.mapping);
    release(tensors_[i].spare.mapping);
  }
}

GranaryStatus KeptState::ReserveCurrent(size_t index, int64_t bytes, Contents contents,
                                        GranaryError* error) {
  MemoryBlock& block = tensors_[index].current;
  const char* name = table_[index].current.description.name;
  return gpu_ != nullptr ? gpu_->Reserve(block, bytes, contents, name, error)
                         : Reserve(block, bytes, contents, name, error);
}

GranaryStatus KeptState::BindShapes(int64_t* registers, GranaryError* error) {
  for (size_t i = 0; i < table_.size; ++i) {
    const Port& port = table_[i].current;
    if (!has_values_) ReadExtents(table_[i].initial_extents, registers, tensors_[i].extents);
    GranaryTensor tensor = port.description.tensor;
    tensor.shape = tensors_[i].extents;
    GranaryError cause;
    if (CheckShape(port, tensor, PortDirection::kInput, registers, &cause) == GRANARY_OK) continue;
    return Report(error, GRANARY_BAD_SHAPE, "the state '%.200s' %s", port.description.name,
                  cause.message);
  }
  return GRANARY_OK;
}

GranaryStatus KeptState::BeginRun(GranaryError* error) {
  for (size_t i = 0; i < table_.size; ++i) {
    Tensor& tensor = tensors_[i];
    tensor.is_extended = false;
    if (has_values_) continue;
    const int64_t bytes = BytesIn(i);
    GRANARY_RETURN_FAILURE(ReserveCurrent(i, bytes, Contents::kLost, error));
    if (gpu_ != nullptr) {
      GRANARY_RETURN_FAILURE(gpu_->Clear(tensor.current, bytes, error));
    } else {
      memset(tensor.current.start, 0, bytes);
    }
  }
  return GRANARY_OK;
}

void KeptState::Commit(const int64_t* registers) {
  bool has_replaced = false;
  for (size_t i = 0; i < table_.size; ++i) {
    Tensor& tensor = tensors_[i];
    has_replaced |= tensor.saved_rows > 0;
    tensor.saved_rows = 0;
    if (IsPlaceholder(table_[i], registers)) continue;
    ReadExtents(table_[i].next_extents, registers, tensor.extents);
    if (tensor.is_extended) continue;
    const MemoryBlock old = tensor.current;
    tensor.current = tensor.spare;
    tensor.spare = old;
    has_replaced = true;
  }
  if (!has_values_) least_length_ = 0;
  has_values_ = true;
  if (has_replaced) least_length_ = Length();
}

void KeptState::RollBack() {
  for (size_t i = 0; i < table_.size; ++i) {
    CopyJournalledRows(i, Direction::kRestore);
    tensors_[i].saved_rows = 0;
  }
}

GranaryStatus KeptState::Journal(size_t index, List<int64_t> rows, int64_t row_bytes,
                                 GranaryError* error) {
  Tensor& tensor = tensors_[index];
  const auto count = static_cast<int64_t>(row_bytes == 0 ? 0 : rows.size);
  const int64_t index_bytes = count * static_cast<int64_t>(sizeof(int64_t));
  GRANARY_RETURN_FAILURE(Reserve(tensor.spare, index_bytes + (count * row_bytes), Contents::kLost,
                                 table_[index].current.description.name, error));
  if (count > 0) memcpy(tensor.spare.start, rows.items, index_bytes);
  tensor.is_extended = true;
  tensor.saved_rows = count;
  tensor.row_bytes = row_bytes;
  CopyJournalledRows(index, Direction::kSave);
  return GRANARY_OK;
}

void KeptState::CopyJournalledRows(size_t index, Direction direction) {
  const Tensor& tensor = tensors_[index];
  if (tensor.saved_rows == 0) return;
  const int64_t rows = BytesIn(index) / tensor.row_bytes;
  const auto* indices = reinterpret_cast<const int64_t*>(tensor.spare.start);
  char* saved = tensor.spare.start + (tensor.saved_rows * sizeof(int64_t));
  for (int64_t i = 0; i < tensor.saved_rows; ++i, saved += tensor.row_bytes) {
    if (indices[i] < -rows || indices[i] >= rows) continue;
    char* row =
        tensor.current.start + ((indices[i] + (indices[i] < 0 ? rows : 0)) * tensor.row_bytes);
    const bool saves = direction == Direction::kSave;
    memcpy(saves ? saved : row, saves ? row : saved, tensor.row_bytes);
  }
}

int64_t KeptState::Length() const {
  int64_t length = 0;
  for (size_t i = 0; has_values_ && i < table_.size; ++i) {
    if (table_[i].is_cache != 0 && tensors_[i].extents[0] > length) length = tensors_[i].extents[0];
  }
  return length;
}

GranaryStatus KeptState::Truncate(int64_t length, GranaryError* error) {
  // Without a cache the length is always 0, so going back to an earlier one would lose everything.
  bool has_cache = false;
  for (const State& state : table_) has_cache |= state.is_cache != 0;
  if (!has_cache && table_.size > 0) {
    return Report(error, GRANARY_BAD_ARGUMENT,
                  "the state has no cache, so it cannot be cut; reset it, or keep a copy");
  }
  const int64_t whole = Length();
  if (length < 0 || length > whole) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the state has %ld positions, so it cannot keep %ld",
                  whole, length);
  }
  if (length == 0) Reset();
  if (length == 0 || length == whole) return GRANARY_OK;
  if (length < least_length_) {
    return Report(error, GRANARY_BAD_ARGUMENT,
                  "the state cannot go back to %ld positions, since the run that ended at %ld "
                  "replaced some of it",
                  length, least_length_);
  }
  for (size_t i = 0; i < table_.size; ++i) {
    if (table_[i].is_cache == 0 || tensors_[i].extents[0] == whole) continue;
    return Report(error, GRANARY_BAD_ARGUMENT,
                  "the state cannot be cut, since '%.200s' has %ld positions and another cache %ld",
                  table_[i].current.description.name, tensors_[i].extents[0], whole);
  }
  for (size_t i = 0; i < table_.size; ++i) {
    if (table_[i].is_cache != 0) tensors_[i].extents[0] = length;
  }
  return GRANARY_OK;
}

GranaryStatus KeptState::CopyFrom(const KeptState& other, GranaryError* error) {
  if (gpu_ == nullptr) return CopyValues(other, error);
  return OnGpu(*gpu_->model, error, [&] {
    const GranaryStatus copied = CopyValues(other, error);
    const GranaryStatus finished = gpu_->Finish(copied == GRANARY_OK ? error : nullptr);
    // A GPU that fails may leave some tensors copied and others not.
    if (copied == GRANARY_GPU_FAILED || finished != GRANARY_OK) Reset();
    return copied == GRANARY_OK ? finished : copied;
  });
}

GranaryStatus KeptState::CopyValues(const KeptState& other, GranaryError* error) {
  const size_t count = other.has_values_ ? table_.size : 0;
  for (size_t i = 0; i < count; ++i)
    GRANARY_RETURN_FAILURE(ReserveCurrent(i, other.BytesIn(i), Contents::kKept, error));
  for (size_t i = 0; i < count; ++i) {
    const Tensor& from = other.tensors_[i];
    char* into = tensors_[i].current.start;
    if (gpu_ != nullptr) {
      GRANARY_RETURN_FAILURE(gpu_->Copy(into, from.current.start, other.BytesIn(i), error));
    } else {
      memcpy(into, from.current.start, other.BytesIn(i));
    }
    memcpy(tensors_[i].extents, from.extents, table_[i].current.extents.size * sizeof(int64_t));
  }
  has_values_ = other.has_values_;
  least_length_ = other.least_length_;
  return GRANARY_OK;
}

int64_t KeptState::BytesIn(size_t index) const {
  const Port& port = table_[index].current;
  int64_t bytes = ByteSize(port.description.tensor.dtype);
  for (size_t axis = 0; axis < port.extents.size; ++axis) bytes *= tensors_[index].extents[axis];
  return bytes;
}

}  // namespace granary::runtime
