#include "runtime/context.h"

#include "runtime/report.h"
#include "runtime/thread_pool.h"
#include "runtime/weights_format.h"

namespace granary::runtime {
namespace {

// Lets ParallelFor get from the frame that a kernel knows to the context.
struct ContextFrame {
  GranaryFrame frame;
  const GranaryContext* context;
};

void ParallelFor(GranaryFrame* frame, GranaryLoopBody* body, int64_t count) {
  if (count <= 0) return;
  const GranaryContext& context = *reinterpret_cast<ContextFrame*>(frame)->context;
  if (context.pool == nullptr) {
    body(frame, context.thread_scratch, 0, count);
  } else {
    context.pool->run(context.pool,
                      {frame, body, count, context.thread_scratch, context.thread_scratch_stride});
  }
}

void* AddressOf(const GranaryContext& context, Location location) {
  switch (location.space) {
    case Space::kInput:
      return context.arguments.inputs[location.position];
    case Space::kOutput:
      return context.arguments.outputs[location.position];
    case Space::kArena:
      return context.arena + location.position;
    case Space::kWeights:
      return context.model->weights_file.start + kWeightsHeaderBytes + location.position;
    case Space::kDerived:
      return context.model->derived + location.position;
  }
  __builtin_unreachable();
}

const char* Describe(GranaryFault fault) {
  switch (fault) {
    case GranaryFault::kIndexOutOfRange:
      return "index out of range";
    case GranaryFault::kDivisionByZero:
      return "integer division by zero";
    case GranaryFault::kNone:
      break;
  }
  return "unknown fault";
}

}  // namespace

GranaryStatus CreateContext(const GranaryModel& model, GranaryPool* pool, GranaryContext** result,
                            GranaryError* error) {
  const ModelTable& table = *model.table;
  const size_t threads = pool == nullptr ? 1 : pool->threads;
  const size_t stride = RoundUp(table.thread_scratch_bytes, kPageBytes);
  Layout layout;
  layout.Add(sizeof(GranaryContext));
  const size_t inputs = layout.Add(table.inputs.size * sizeof(void*));
  const size_t outputs = layout.Add(table.outputs.size * sizeof(void*));
  const size_t spans = layout.Add((table.inputs.size + table.outputs.size) * sizeof(Span));
  const size_t buffers = layout.Add(table.argument_count * sizeof(void*));
  const size_t arena = layout.Add(table.arena_bytes, kPageBytes);
  const size_t scratch = layout.Add(table.scratch_bytes, kPageBytes);
  const size_t thread_scratch = layout.Add(stride * threads, kPageBytes);

  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  *result = reinterpret_cast<GranaryContext*>(start);
  **result = {.table = &table,
              .memory = memory,
              .model = &model,
              .pool = pool,
              .arguments = {.inputs = reinterpret_cast<char**>(start + inputs),
                            .outputs = reinterpret_cast<char**>(start + outputs),
                            .spans = reinterpret_cast<Span*>(start + spans)},
              .buffers = reinterpret_cast<void**>(start + buffers),
              .arena = start + arena,
              .scratch = start + scratch,
              .thread_scratch = start + thread_scratch,
              .thread_scratch_stride = stride,
              .is_running = false};
  return GRANARY_OK;
}

GranaryStatus RunCalls(const GranaryContext& context, List<Call> calls, GranaryError* error) {
  alignas(kPartAlignment) ContextFrame current = {.frame = {.buffers = context.buffers,
                                                            .variables = nullptr,
                                                            .scratch = context.scratch,
                                                            .parallel_for = ParallelFor,
                                                            .fault = GranaryFault::kNone},
                                                  .context = &context};
  for (const Call& call : calls) {
    void** buffer = context.buffers;
    for (const Location location : call.arguments) *buffer++ = AddressOf(context, location);
    call.kernel(&current.frame, context.thread_scratch);
    if (current.frame.fault != GranaryFault::kNone) {
      return Report(error, GRANARY_BAD_DATA, "%s in %s", Describe(current.frame.fault),
                    call.origin);
    }
  }
  return GRANARY_OK;
}

}  // namespace granary::runtime
