// The stable sort that the hybrid operations share. It compares no floats: each number first
// becomes an unsigned *key* whose ascending order is the wanted one, and the keys are sorted by
// their bytes, in linear time and without branches.
#pragma once

#include "ir/dtype.h"
#include "ir/loops/loops.h"

namespace granary {

// Returns the type of the keys of numbers of this type.
DType SortKeyType(DType dtype);

// Returns the key of `value`, in kArgSort's order: NaN is the largest number, and the two zeros are
// equal. `value` is evaluated several times.
Expr SortKey(const Expr& value, bool descends);

// Generates the code for a list of keys, each with an i64 position, in a thread's scratch.
class Sorter {
 public:
  // Appends the list's allocations to `code`. It has room for `capacity` entries.
  Sorter(Block& code, DType key_type, const Expr& capacity);

  // These return the places to fill before a sort. `slot` may also be `capacity`.
  Expr Key(const Expr& slot) const;
  Expr Position(const Expr& slot) const;

  // Returns the statement that sorts the first `count` entries by key, and keeps ties in order.
  // `count` must not change meanwhile.
  Statement Sort(const Expr& count) const;

  // These read the entries after a sort.
  Expr SortedKey(const Expr& rank) const { return Key(sorted_half_ + rank); }
  Expr SortedPosition(const Expr& rank) const { return Position(sorted_half_ + rank); }

 private:
  Block RankSort(const Expr& count) const;
  Block RadixSort(const Expr& count) const;
  Block RadixPass(const Expr& count, const Expr& shift) const;
  Block Move(const Expr& from, const Expr& to) const;

  Expr capacity_;
  Expr half_;  // The entries move between two halves of this length.
  Buffer keys_;
  Buffer positions_;
  Buffer slots_;      // It says where entries go.
  Expr sorted_half_;  // A register, which holds the start of the half that is in use.
};

}  // namespace granary
