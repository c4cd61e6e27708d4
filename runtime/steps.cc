#include "runtime/steps.h"

#include <string.h>

#include "runtime/formula.h"
#include "runtime/report.h"
#include "runtime/thread_pool.h"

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
  char* scratch = context.thread_scratch.start;
  if (context.pool == nullptr) {
    body(frame, scratch, 0, count);
  } else {
    context.pool->run(context.pool, {frame, body, count, scratch, context.thread_scratch_stride});
  }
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

class Walker {
 public:
  Walker(GranaryContext& context, GranaryError* error)
      : current_{.frame = {.buffers = context.buffers,
                           .variables = context.variables,
                           .scratch = context.scratch.start,
                           .parallel_for = ParallelFor,
                           .fault = GranaryFault::kNone},
                 .context = &context},
        context_(context),
        error_(error) {}

  GranaryStatus Walk(List<Step> steps) {
    for (const Step& step : steps) GRANARY_RETURN_FAILURE(Take(step));
    return GRANARY_OK;
  }

 private:
  GranaryStatus Take(const Step& step) {
    switch (step.action) {
      case Action::kCall:
        return Call(step);
      case Action::kEvaluate:
        return Evaluate(step, context_.registers, error_);
      case Action::kRequire:
        GRANARY_RETURN_FAILURE(Evaluate(step, context_.registers, error_));
        if (Value(step, 0) != 0) return GRANARY_OK;
        return ReportFormula(step, "is false", context_.registers, error_);
      case Action::kBind:
        return Bind(step);
      case Action::kReserve:
      case Action::kGrow:
        return ReserveArgument(step);
      case Action::kReserveScratch:
        return ReserveScratch(step);
      case Action::kCopy:
        if (Value(step, 0) > 0) {
          memcpy(Argument(step, 1) + Value(step, 1), Argument(step, 0), Value(step, 0));
        }
        return GRANARY_OK;
      case Action::kIf:
        return Walk(step.bodies[*Argument(step, 0) != 0 ? 0 : 1]);
      case Action::kScan:
      case Action::kWhile:
        return Repeat(step);
    }
    __builtin_unreachable();
  }

  GranaryStatus Call(const Step& step) {
    for (size_t i = 0; i < step.arguments.size; ++i) context_.buffers[i] = Argument(step, i);
    for (size_t i = 0; i < step.values.size; ++i) context_.variables[i] = Value(step, i);
    step.kernel(&current_.frame, context_.thread_scratch.start);
    if (current_.frame.fault == GranaryFault::kNone) return GRANARY_OK;
    return Report(error_, GRANARY_BAD_DATA, "%s in %s", Describe(current_.frame.fault),
                  step.origin);
  }

  GranaryStatus Bind(const Step& step) {
    const int64_t extent = *reinterpret_cast<const int64_t*>(Argument(step, 0));
    if (extent < 0 || extent > kMaxElements) {
      return Report(error_, GRANARY_BAD_SHAPE,
                    "a shape does not fit in %.300s: %ld is not within 0 to %ld", step.origin,
                    extent, kMaxElements);
    }
    Value(step, 0) = extent;
    return GRANARY_OK;
  }

  GranaryStatus Repeat(const Step& step) {
    auto* counter = reinterpret_cast<int64_t*>(Argument(step, 0));
    int64_t& done = Value(step, 0);
    const bool stops = step.action == Action::kWhile;
    for (done = 0; stops ? *Argument(step, 1) != 0 : done < Value(step, 1); ++done) {
      *counter = done;
      GRANARY_RETURN_FAILURE(Walk(step.bodies[0]));
    }
    return GRANARY_OK;
  }

  GranaryStatus ReserveArgument(const Step& step) {
    const auto [space, number] = step.arguments[0];
    Block& block =
        space == Space::kOutput ? context_.kept_outputs[number] : context_.blocks[number];
    const Contents contents = step.action == Action::kGrow ? Contents::kKept : Contents::kLost;
    GRANARY_RETURN_FAILURE(Reserve(block, Value(step, 0), contents, step.origin, error_));
    if (space == Space::kOutput) context_.outputs[number] = block.start;
    return GRANARY_OK;
  }

  GranaryStatus ReserveScratch(const Step& step) {
    GRANARY_RETURN_FAILURE(
        Reserve(context_.scratch, Value(step, 0), Contents::kLost, step.origin, error_));
    current_.frame.scratch = context_.scratch.start;

    const int64_t bytes = Value(step, 1);
    if (bytes <= static_cast<int64_t>(context_.thread_scratch_stride)) return GRANARY_OK;
    // What is past the limit stays past it, and the product cannot overflow.
    const size_t stride = RoundUp(bytes > kMaxBytes ? kMaxBytes + 1 : bytes, kPageBytes);
    GRANARY_RETURN_FAILURE(Reserve(context_.thread_scratch,
                                   static_cast<int64_t>(stride * ThreadsOf(context_.pool)),
                                   Contents::kLost, step.origin, error_));
    context_.thread_scratch_stride = stride;
    return GRANARY_OK;
  }

  int64_t& Value(const Step& step, size_t index) { return context_.registers[step.values[index]]; }

  char* Argument(const Step& step, size_t index) const {
    const auto [space, position] = step.arguments[index];
    switch (space) {
      case Space::kInput:
        return context_.inputs[position];
      case Space::kOutput:
        return context_.outputs[position];
      case Space::kArena:
        return context_.arena + position;
      case Space::kWeights:
        return const_cast<char*>(context_.model->weights) + position;
      case Space::kDerived:
        return context_.model->derived + position;
      case Space::kBlock:
        return context_.blocks[position].start;
    }
    __builtin_unreachable();
  }

  alignas(kPartAlignment) ContextFrame current_;
  GranaryContext& context_;
  GranaryError* error_;
};

}  // namespace

GranaryStatus RunSteps(GranaryContext& context, List<Step> steps, GranaryError* error) {
  return Walker(context, error).Walk(steps);
}

}  // namespace granary::runtime
