// How the runtime calls a kernel. The code generator reads this layout too.
#pragma once

#include <stdint.h>

struct GranaryFrame;

// Runs the iterations [begin, end) of one of a kernel's parallel loops.
using GranaryLoopBody = void(GranaryFrame* frame, void* thread_scratch, int64_t begin, int64_t end);

// Why a kernel's result is meaningless. After a fault it runs to its end, within its buffers.
enum class GranaryFault : int32_t { kNone, kIndexOutOfRange, kDivisionByZero };

struct GranaryFrame {
  void* const* buffers;      // Parameters, then results, each aligned to its element.
  const int64_t* variables;  // The values of the kernel's symbolic extents.
  void* scratch;             // Shared by the kernel's threads; aligned to 64 bytes.
  // Covers [0, count) with calls of `body`, on any threads, and returns when all are done. Each
  // thread passes its own scratch, aligned to 64 bytes. Never called from inside a body.
  void (*parallel_for)(GranaryFrame* frame, GranaryLoopBody* body, int64_t count);
  GranaryFault fault;  // Any thread may set it, with a relaxed atomic store.
};

using GranaryKernel = void(GranaryFrame* frame, void* thread_scratch);
