#include "ir/loops/buffer_state.h"

#include <algorithm>
#include <utility>

namespace granary {
namespace {

constexpr int64_t kMaxBufferBytes = int64_t{1} << 30;
constexpr int32_t kSeveral = -1;

bool AreUnordered(const Epoch& earlier, const Epoch& now) {
  return now.launch != 0 && earlier.launch == now.launch &&
         (earlier.block != now.block ||
          (earlier.barriers == now.barriers && earlier.thread != now.thread));
}

// Returns one epoch that represents both reads.
Epoch Merge(const Epoch& earlier, Epoch now) {
  if (AreUnordered(earlier, now)) (earlier.block == now.block ? now.thread : now.block) = kSeveral;
  return now;
}

std::string Describe(const Epoch& epoch) {
  if (epoch.block == kSeveral) return "several blocks";
  return Format("{} of block {}",
                epoch.thread == kSeveral ? "several threads" : Format("thread {}", epoch.thread),
                epoch.block);
}

}  // namespace

void BufferState::Borrow(const Buffer& buffer, std::string_view bytes) {
  name_ = buffer.name;
  dtype_ = buffer.dtype;
  size_ = std::ssize(bytes) / ByteSize(dtype_);
  argument_ = bytes;
}

Status BufferState::Reset(const Buffer& buffer, int64_t size, bool is_watched) {
  if (size > kMaxBufferBytes / ByteSize(buffer.dtype)) {
    return Fail("{} is above the limit of {} bytes", buffer.name, kMaxBufferBytes);
  }
  name_ = buffer.name;
  dtype_ = buffer.dtype;
  size_ = size;
  bytes_.resize(size * ByteSize(dtype_));
  is_written_.assign(size, false);
  histories_.assign(is_watched ? size : 0, {});
  return {};
}

Status BufferState::CheckAccess(int64_t index, const Epoch& now, bool writes) const {
  if (index < 0 || index >= size_) return Fail("{}[{}] does not exist", name_, index);
  if (histories_.empty()) return {};
  const History& history = histories_[index];
  const auto race = [&](std::string_view what, const Epoch& earlier) {
    return Fail("a race on {}[{}]: {} {} it, and it was {} by {}", name_, index, Describe(now),
                writes ? "writes" : "reads", what, Describe(earlier));
  };
  if (history.is_in_flight) return race("still being copied", history.write);
  if (AreUnordered(history.write, now)) return race("written", history.write);
  if (writes && AreUnordered(history.read, now)) return race("read", history.read);
  return {};
}

Result<Scalar> BufferState::Read(int64_t index, const Epoch& now) {
  GRANARY_TRY(CheckAccess(index, now, /*writes=*/false));
  if (!argument_ && !is_written_[index]) {
    return Fail("{}[{}] is read before it is written", name_, index);
  }
  if (!histories_.empty()) histories_[index].read = Merge(histories_[index].read, now);
  return ReadScalar(dtype_, argument_.value_or(bytes_), index);
}

Status BufferState::Write(int64_t index, Scalar value, const Epoch& now) {
  GRANARY_TRY(CheckAccess(index, now, /*writes=*/true));
  WriteScalar(dtype_, bytes_.data(), index, value);
  is_written_[index] = true;
  if (!histories_.empty()) histories_[index].write = now;
  return {};
}

Status BufferState::StartCopy(int64_t index, const Epoch& now) {
  GRANARY_TRY(Write(index, {}, now));
  histories_.at(index).is_in_flight = true;
  return {};
}

Status BufferState::FinishCopy(int64_t index, Scalar value, const Epoch& now) {
  histories_.at(index).is_in_flight = false;
  return Write(index, value, now);
}

Result<std::string> BufferState::TakeBytes() {
  if (std::ranges::contains(is_written_, false)) return Fail("part of {} is never written", name_);
  return std::move(bytes_);
}

}  // namespace granary
