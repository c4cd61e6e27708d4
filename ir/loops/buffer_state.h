// A buffer as the interpreter holds it. Beside its elements it remembers which were written, and on
// a GPU who touched each last, so that it finds a race whatever order the threads ran in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/loops/loops.h"

namespace granary {

// Who accesses memory, and when.
struct Moment {
  int32_t launch = 0;  // Zero outside a loop over blocks.
  int32_t block = 0;
  int32_t barriers = 0;  // That the block has passed.
  int32_t thread = 0;
};

class BufferState {
 public:
  // An argument, which is only read.
  void Borrow(const Buffer& buffer, std::string_view bytes);
  // Forgets every element. Only what threads share is watched for races.
  Status Reset(const Buffer& buffer, int64_t size, bool is_watched);

  Result<Scalar> Read(int64_t index, const Moment& now);
  Status Write(int64_t index, Scalar value, const Moment& now);
  // An asynchronous copy writes from the one until the other.
  Status StartCopy(int64_t index, const Moment& now);
  Status FinishCopy(int64_t index, Scalar value, const Moment& now);

  // Fails unless every element was written.
  Result<std::string> TakeBytes();

 private:
  struct History {
    Moment write;
    Moment read;  // With kSeveral for the block or the thread if the readers differ in it.
    bool is_in_flight = false;
  };

  Status CheckAccess(int64_t index, const Moment& now, bool writes) const;

  std::string name_;
  DType dtype_ = DType::kF32;
  int64_t size_ = 0;
  std::optional<std::string_view> argument_;
  std::string bytes_;
  std::vector<bool> is_written_;
  std::vector<History> histories_;
};

}  // namespace granary
