// A variant is the part of a kernel's schedule that the driver chooses and sends to the task: what
// decides the layout of its buffers or the accuracy of the result, and what comes from a tuning
// record. It is part of the kernel's cache key. The task derives the rest of the schedule.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"
#include "compiler/weights/tensor_layout.h"
#include "support/error.h"

namespace granary {

// Describes a buffer that is a part of a larger tensor, such as an input of a concatenation. Its
// axes from `axis` on form a contiguous row, and its rows start `elements` apart.
struct Pitch {
  // The kernel takes such a pitch as one more variable, after its own and those of earlier pitches.
  static constexpr int64_t kSymbolic = 0;

  size_t buffer;  // This counts the parameters, and then the result.
  size_t axis;
  int64_t elements;

  auto operator<=>(const Pitch&) const = default;
};

struct Variant {
  std::vector<Panels> panels;  // How each parameter is packed.
  // Below f32 only in a kernel that gains from it, so that other kernels keep their keys.
  Precision precision = Precision::kF32;
  // A tuning record's choices, as ParseChoices reads them. If it is empty, the rules choose.
  std::string tuning;
  // In order of their buffers. Any other buffer is contiguous. Only a CPU's kernel that has no
  // hybrid operation may have pitches.
  std::vector<Pitch> pitches;

  auto operator<=>(const Variant&) const = default;
};

// Returns `variant` with every parameter row-major unless it is stored in the weights file. Nothing
// else can be packed ahead of time.
Variant PackingOnly(const std::vector<bool>& is_stored, Variant variant);

// The text looks like `panels [0, 32] tf32 tuned "y.rows=6" pitches [(2, 1, 96)]`. It reaches cache
// keys, build logs and the weights file's fingerprint, so it must not change.
std::string Print(const Variant& variant);
Result<Variant> ParseVariant(std::string_view text);

}  // namespace granary
