// The calling convention between the runtime and a CPU kernel. The code generator follows it too.
#pragma once

#include <stdint.h>

struct GranaryFrame;

// Runs the iterations [begin, end) of one of a kernel's parallel loops.
using GranaryLoopBody = void(GranaryFrame* frame, void* thread_scratch, int64_t begin, int64_t end);

// An error that a kernel found in its data. After a fault the kernel still runs to its end and
// stays within its buffers, but its results are meaningless.
struct GranaryFault {
  enum Kind : int64_t { kNone, kIndexOutOfRange, kDivisionByZero };

  Kind kind;
  int64_t index;  // The one that was out of range, and the extent of its axis.
  int64_t extent;
};

struct GranaryFrame {
  void* const* buffers;      // Parameters, then results, each aligned to its element.
  const int64_t* variables;  // The values of the kernel's symbolic extents.
  void* scratch;             // Shared by the kernel's threads; aligned to 64 bytes.
  // Covers [0, count) with calls of `body`, on any threads, and returns when all are done. Each
  // thread passes its own scratch, aligned to 64 bytes. Never called from inside a body.
  void (*parallel_for)(GranaryFrame* frame, GranaryLoopBody* body, int64_t count);
  GranaryFault fault;  // Any thread may set its fields, with relaxed atomic stores.
};

using GranaryKernel = void(GranaryFrame* frame, void* thread_scratch);
