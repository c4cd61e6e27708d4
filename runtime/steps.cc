#include "runtime/steps.h"

#include <string.h>

#include "runtime/clock.h"
#include "runtime/float_mode.h"
#include "runtime/formula.h"
#include "runtime/report.h"
#include "runtime/thread_pool.h"

namespace granary::runtime {
namespace {

constexpr int64_t kProgressNanoseconds = 50'000'000;

// Extends the frame that a kernel is given, so that ParallelFor can find the context from it.
struct ContextFrame {
  GranaryFrame frame;
  const GranaryContext* context;
  GranaryLoopBody* body;  // The body of the current parallel loop.
};

// A worker inherits the floating-point mode of the thread that created it. The pool may belong to
// another library, so the mode is set here and not when the worker starts.
void RunBodyInDefaultMode(GranaryFrame* frame, void* thread_scratch, int64_t begin, int64_t end) {
  const DefaultFloatMode mode;
  reinterpret_cast<ContextFrame*>(frame)->body(frame, thread_scratch, begin, end);
}

void ParallelFor(GranaryFrame* frame, GranaryLoopBody* body, int64_t count) {
  if (count <= 0) return;
  ContextFrame& current = *reinterpret_cast<ContextFrame*>(frame);
  const GranaryContext& context = *current.context;
  char* scratch = context.thread_scratch.start;
  // This thread is in the default mode already, and even reading the mode is slow.
  if (count == 1 || ThreadsOf(context.pool) == 1) {
    body(frame, scratch, 0, count);
  } else {
    current.body = body;
    context.pool->run(context.pool,
                      {frame, RunBodyInDefaultMode, count, scratch, context.thread_scratch_stride});
  }
}

// Which copy of the weights and the derived data a step reads.
enum class WeightsCopy : uint8_t { kHost, kDevice };

// Work for a GPU is asynchronous, so a step that touches host memory first waits for the stream.
class StepInterpreter {
 public:
  StepInterpreter(GranaryContext& context, GranaryError* error)
      : current_{.frame = {.buffers = context.buffers,
                           .variables = context.variables,
                           .scratch = context.scratch.start,
                           .parallel_for = ParallelFor,
                           .fault = {}},
                 .context = &context,
                 .body = nullptr},
        context_(context),
        gpu_(context.gpu),
        error_(error) {}

  GranaryStatus Run(List<Step> steps) {
    for (const Step& step : steps) GRANARY_RETURN_FAILURE(RunStep(step));
    return GRANARY_OK;
  }

 private:
  GranaryStatus RunStep(const Step& step) {
    switch (step.action) {
      case StepAction::kCall:
        return Call(step);
      case StepAction::kLaunch:
        return Launch(step);
      case StepAction::kExtern:
        return CallExtern(step);
      case StepAction::kDraw:
        GRANARY_RETURN_FAILURE(Store(step.arguments[0], context_.seed));
        return Store(step.arguments[1], context_.draws++);
      case StepAction::kEvaluate:
        return Evaluate(step, *context_.table, context_.registers, error_);
      case StepAction::kRequire:
        return Require(step, *context_.table, context_.registers, error_);
      case StepAction::kPack:
        Pack({Value(step, 0), Value(step, 1), Value(step, 2), Value(step, 3), Value(step, 4),
              Value(step, 5)},
             AddressOf(step.arguments[0]), AddressOf(step.arguments[1]));
        return GRANARY_OK;
      case StepAction::kBind:
        return Bind(step);
      case StepAction::kAssign:
        Value(step, 0) = Value(step, 1);
        return GRANARY_OK;
      case StepAction::kView:
        BlockOf(step.arguments[0]).start = AddressOf(step.arguments[1]) + Value(step, 0);
        return GRANARY_OK;
      case StepAction::kJournal:
        return context_.kept_state.Journal(
            step.arguments[0].position,
            {reinterpret_cast<const int64_t*>(AddressOf(step.arguments[1])),
             static_cast<size_t>(Value(step, 1))},
            Value(step, 2), error_);
      case StepAction::kExtend:
        context_.kept_state[step.arguments[0].position].is_extended = true;
        [[fallthrough]];
      case StepAction::kReserve:
      case StepAction::kGrow:
        return ReserveArgument(step);
      case StepAction::kReserveScratch:
        return ReserveScratch(step);
      case StepAction::kCopy:
        return Copy(step);
      case StepAction::kIf: {
        char condition = 0;
        GRANARY_RETURN_FAILURE(Fetch(step.arguments[0], &condition));
        return Run(step.bodies[condition != 0 ? 0 : 1]);
      }
      case StepAction::kScan:
      case StepAction::kWhile:
        return RunLoop(step);
    }
    __builtin_unreachable();
  }

  // Called before each CPU kernel, each extern call and each iteration of a loop.
  GranaryStatus CheckCancelled() {
    bool is_cancelled = __atomic_load_n(&context_.state, __ATOMIC_RELAXED) == kContextCancelled;
    if (!is_cancelled && context_.progress_handler != nullptr && IsProgressDue()) {
      is_cancelled = context_.progress_handler(context_.progress_user) != 0;
      mode_.Reassert();
      progress_due_ = 0;
    }
    return is_cancelled ? Report(error_, GRANARY_CANCELLED, "the run was cancelled") : GRANARY_OK;
  }

  bool IsProgressDue() {
    const int64_t now = Nanoseconds(CLOCK_MONOTONIC_COARSE);
    if (progress_due_ == 0) progress_due_ = now + kProgressNanoseconds;
    return now >= progress_due_;
  }

  void LoadArguments(const Step& step, WeightsCopy copy) {
    for (size_t i = 0; i < step.arguments.size; ++i)
      context_.buffers[i] = AddressOf(step.arguments[i], copy);
    for (size_t i = 0; i < step.values.size; ++i) context_.variables[i] = Value(step, i);
  }

  GranaryStatus Call(const Step& step) {
    GRANARY_RETURN_FAILURE(CheckCancelled());
    GRANARY_RETURN_FAILURE(AwaitGpu());
    LoadArguments(step, WeightsCopy::kHost);
    const int64_t start = context_.profiler == nullptr ? 0 : Nanoseconds();
    step.kernel(&current_.frame, context_.thread_scratch.start);
    if (context_.profiler != nullptr) {
      const GranaryKernelCall call = {step.index, step.origin, context_.variables, step.values.size,
                                      Nanoseconds() - start};
      context_.profiler(context_.profiler_user, &call);
      mode_.Reassert();
    }
    if (current_.frame.fault.kind == GranaryFault::kNone) return GRANARY_OK;
    return ReportFault(current_.frame.fault, step.origin, error_);
  }

  GranaryStatus Launch(const Step& step) {
    LoadArguments(step, WeightsCopy::kDevice);
    const size_t variables = step.values.size - 1;
    return gpu_->Launch(step.index, Value(step, variables), {context_.buffers, step.arguments.size},
                        {context_.variables, variables}, error_);
  }

  GranaryStatus CallExtern(const Step& step) {
    GRANARY_RETURN_FAILURE(CheckCancelled());
    GRANARY_RETURN_FAILURE(AwaitGpu());
    LoadArguments(step, WeightsCopy::kHost);
    const Extern& call = context_.table->externs[step.index];
    GranaryTensor* inputs = context_.extern_tensors;
    const int64_t* shape = context_.variables;
    for (size_t i = 0; i < call.arguments.size; ++i) {
      const auto [dtype, rank] = call.arguments[i];
      inputs[i] = {context_.buffers[i], {GRANARY_CPU, 0}, rank, dtype, shape, nullptr, 0};
      shape += rank;
    }
    const GranaryTensor* attributes = inputs + call.input_count;
    const GranaryTensor* outputs = attributes + (call.attribute_names.size - 1);
    const char* problem =
        call.function(inputs, call.input_count, outputs, inputs + call.arguments.size - outputs,
                      attributes, call.attribute_names.items);
    mode_.Reassert();
    if (problem == nullptr) return GRANARY_OK;
    return Report(error_, GRANARY_EXTERN_FAILED, "%.100s failed in %.150s: %s", call.symbol,
                  step.origin, problem);
  }

  GranaryStatus Copy(const Step& step) {
    const int64_t bytes = Value(step, 0);
    if (bytes <= 0) return GRANARY_OK;
    const bool is_into_device = IsOnDevice(step.arguments[1]);
    const char* from =
        AddressOf(step.arguments[0], is_into_device ? WeightsCopy::kDevice : WeightsCopy::kHost);
    char* into = AddressOf(step.arguments[1]) + Value(step, 1);
    if (is_into_device || IsOnDevice(step.arguments[0]))
      return gpu_->Copy(into, from, bytes, error_);
    GRANARY_RETURN_FAILURE(AwaitGpu());
    memcpy(into, from, bytes);
    return GRANARY_OK;
  }

  // Reads a scalar, and waits for the GPU if it lies there.
  template <typename Number>
  GranaryStatus Fetch(Location location, Number* number) {
    const char* from = AddressOf(location);
    if (!IsOnDevice(location)) {
      memcpy(number, from, sizeof(Number));
      return GRANARY_OK;
    }
    // The copy may outlive this call if the GPU fails, so it must not go to the stack.
    auto* into = reinterpret_cast<char*>(&context_.fetched);
    GRANARY_RETURN_FAILURE(gpu_->Copy(into, from, sizeof(Number), error_));
    GRANARY_RETURN_FAILURE(AwaitGpu());
    memcpy(number, into, sizeof(Number));
    return GRANARY_OK;
  }

  // Writes a 64-bit scalar. On a GPU that is enqueued, so earlier kernels still see the old value.
  GranaryStatus Store(Location location, uint64_t number) {
    if (IsOnDevice(location)) return gpu_->Set(AddressOf(location), number, error_);
    memcpy(AddressOf(location), &number, sizeof(number));
    return GRANARY_OK;
  }

  GranaryStatus Bind(const Step& step) {
    int64_t extent = 0;
    GRANARY_RETURN_FAILURE(Fetch(step.arguments[0], &extent));
    if (extent < 0 || extent > kMaxElements) {
      return Report(error_, GRANARY_BAD_SHAPE,
                    "a shape does not fit in %.300s: %ld is not within 0 to %ld", step.origin,
                    extent, kMaxElements);
    }
    Value(step, 0) = extent;
    return GRANARY_OK;
  }

  GranaryStatus RunLoop(const Step& step) {
    for (int64_t& done = Value(step, 0) = 0;; ++done) {
      char continues = 0;
      if (step.action == StepAction::kWhile) {
        GRANARY_RETURN_FAILURE(Fetch(step.arguments[1], &continues));
      } else {
        continues = done < Value(step, 1) ? 1 : 0;
      }
      if (continues == 0) return GRANARY_OK;
      GRANARY_RETURN_FAILURE(CheckCancelled());
      GRANARY_RETURN_FAILURE(Store(step.arguments[0], done));
      GRANARY_RETURN_FAILURE(Run(step.bodies[0]));
    }
  }

  GranaryStatus ReserveArgument(const Step& step) {
    const Location location = step.arguments[0];
    MemoryBlock& block = BlockOf(location);
    const int64_t bytes = Value(step, 0);
    const Contents contents =
        step.action == StepAction::kReserve ? Contents::kLost : Contents::kKept;
    if (IsOnDevice(location)) {
      GRANARY_RETURN_FAILURE(gpu_->Reserve(block, bytes, contents, step.origin, error_));
    } else if (bytes > block.capacity) {
      GRANARY_RETURN_FAILURE(AwaitGpu());
      GRANARY_RETURN_FAILURE(Enlarge(block, bytes, contents, step.origin, error_));
    }
    if (location.space == MemorySpace::kOutput) context_.outputs[location.position] = block.start;
    return GRANARY_OK;
  }

  GranaryStatus ReserveScratch(const Step& step) {
    GRANARY_RETURN_FAILURE(
        Reserve(context_.scratch, Value(step, 0), Contents::kLost, step.origin, error_));
    current_.frame.scratch = context_.scratch.start;

    const int64_t bytes = Value(step, 1);
    if (bytes <= static_cast<int64_t>(context_.thread_scratch_stride)) return GRANARY_OK;
    // Clamping keeps the product below from overflowing, and Reserve still refuses the size.
    const size_t stride = RoundUp(bytes > kMaxBytes ? kMaxBytes + 1 : bytes, kPageBytes);
    GRANARY_RETURN_FAILURE(Reserve(context_.thread_scratch,
                                   static_cast<int64_t>(stride * ThreadsOf(context_.pool)),
                                   Contents::kLost, step.origin, error_));
    context_.thread_scratch_stride = stride;
    return GRANARY_OK;
  }

  GranaryStatus AwaitGpu() { return gpu_ == nullptr ? GRANARY_OK : gpu_->Finish(error_); }

  int64_t& Value(const Step& step, size_t index) { return context_.registers[step.values[index]]; }

  bool IsOnDevice(Location location) const {
    return gpu_ != nullptr && IsDeviceOnly(location.space, /*has_gpu=*/true);
  }

  MemoryBlock& BlockOf(Location location) const {
    const auto [space, number] = location;
    if (space == MemorySpace::kBlock) return context_.blocks[number];
    if (space == MemorySpace::kDeviceBlock) return gpu_->blocks[number];
    if (space == MemorySpace::kState) return context_.kept_state[number].current;
    if (space == MemorySpace::kNextState) return context_.kept_state[number].Next();
    if (gpu_ == nullptr) return context_.kept_outputs[number];
    return gpu_->staging[context_.table->inputs.size + number];
  }

  char* AddressOf(Location location, WeightsCopy copy = WeightsCopy::kHost) const {
    const auto [space, position] = location;
    const GranaryModel& model = *context_.model;
    switch (space) {
      case MemorySpace::kInput:
        return context_.inputs[position];
      case MemorySpace::kOutput:
        return context_.outputs[position];
      case MemorySpace::kArena:
        return context_.arena + position;
      case MemorySpace::kDeviceArena:
        return gpu_->arena + position;
      case MemorySpace::kWeights:
        if (copy == WeightsCopy::kDevice) return model.gpu->weights + position;
        return const_cast<char*>(model.weights) + position;
      case MemorySpace::kDerived:
        return (copy == WeightsCopy::kDevice ? model.gpu->derived : model.derived) + position;
      case MemorySpace::kBlock:
      case MemorySpace::kDeviceBlock:
      case MemorySpace::kState:
      case MemorySpace::kNextState:
        return BlockOf(location).start;
    }
    __builtin_unreachable();
  }

  alignas(kPartAlignment) ContextFrame current_;
  GranaryContext& context_;
  GpuContext* gpu_;  // Null on a CPU.
  GranaryError* error_;
  DefaultFloatMode mode_;
  int64_t progress_due_ = 0;  // When to call the progress handler next; 0 until first asked.
};

}  // namespace

GranaryStatus RunSteps(GranaryContext& context, List<Step> steps, GranaryError* error) {
  return StepInterpreter(context, error).Run(steps);
}

}  // namespace granary::runtime
