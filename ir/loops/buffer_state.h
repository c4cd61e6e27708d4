// BufferState is the interpreter's storage for one buffer. It records which elements have been
// written, so that it can report reads of uninitialised memory. For a GPU kernel it also records
// each element's last reader and writer, so that it detects a data race whatever order the threads
// ran in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/loops/loops.h"

namespace granary {

// Identifies a thread and its logical time. Two accesses are ordered if they are in different
// launches, in one thread, or in one block with a barrier between them.
struct Epoch {
  int32_t launch = 0;  // It counts from 1, and is 0 before the first launch.
  int32_t block = 0;
  int32_t barriers = 0;  // The number of barriers that the block has passed.
  int32_t thread = 0;
};

class BufferState {
 public:
  // Makes this a read-only view of an argument, whose bytes must outlive it.
  void Borrow(const Buffer& buffer, std::string_view bytes);
  // Makes this `size` uninitialised elements. Fails above 1 GiB. Races are detected only if
  // `is_watched` is set, which is for memory that threads share.
  Status Reset(const Buffer& buffer, int64_t size, bool is_watched);

  // These fail if `index` is out of bounds, on a race, and on reading an uninitialised element.
  Result<Scalar> Read(int64_t index, const Epoch& now);
  Status Write(int64_t index, Scalar value, const Epoch& now);
  // These begin and end an asynchronous write. Any access between them is a race.
  Status StartCopy(int64_t index, const Epoch& now);
  Status FinishCopy(int64_t index, Scalar value, const Epoch& now);

  // Moves the contents out. Fails unless every element was written.
  Result<std::string> TakeBytes();

 private:
  struct History {
    Epoch write;
    Epoch read;  // Its block or thread is kSeveral if unordered readers differ in that field.
    bool is_in_flight = false;
  };

  Status CheckAccess(int64_t index, const Epoch& now, bool writes) const;

  std::string name_;
  DType dtype_ = DType::kF32;
  int64_t size_ = 0;
  std::optional<std::string_view> argument_;
  std::string bytes_;
  std::vector<bool> is_written_;
  std::vector<History> histories_;
};

}  // namespace granary
