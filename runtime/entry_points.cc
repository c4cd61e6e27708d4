#include "runtime/entry_points.h"

#include "runtime/context.h"
#include "runtime/model.h"
#include "runtime/report.h"
#include "runtime/run.h"
#include "runtime/thread_pool.h"
#include "runtime/weights.h"

namespace granary::runtime {
namespace {

const GranaryPort* PortAt(List<Port> ports, size_t index) {
  return index < ports.size ? &ports[index].description : nullptr;
}

// Nulls an output parameter, so that a failed call leaves no stale handle in it.
template <typename Handle>
GranaryStatus Clear(Handle** result, const char* what, GranaryError* error) {
  if (result == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the place for the new %s is null", what);
  }
  *result = nullptr;
  return GRANARY_OK;
}

bool Owns(const ModelTable* library, const ModelTable* table) {
  while (library != nullptr && library != table) library = library->fallback;
  return library != nullptr;
}

template <typename Handle>
GranaryStatus CheckOwner(const ModelTable* table, const Handle* handle, const char* what,
                         GranaryError* error) {
  if (handle == nullptr) return Report(error, GRANARY_BAD_ARGUMENT, "the %s is null", what);
  if (!Owns(table, handle->table)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the %s comes from another model's library", what);
  }
  return GRANARY_OK;
}

bool ChangeState(GranaryContext& context, int from, int into) {
  return __atomic_compare_exchange_n(&context.state, &from, into, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

// Calls `use` with exclusive use of the context. Fails if another call is using it.
GranaryStatus WithContext(const ModelTable* table, GranaryContext* context, GranaryError* error,
                          auto use) {
  GRANARY_RETURN_FAILURE(CheckOwner(table, context, "context", error));
  if (!ChangeState(*context, kContextIdle, kContextInUse)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the context is in use; give each thread its own");
  }
  const GranaryStatus status = use();
  __atomic_store_n(&context->state, kContextIdle, __ATOMIC_RELEASE);
  return status;
}

GranaryStatus GetOutputPorts(const ModelTable* table, GranaryContext* context,
                             decltype(RunInContext)* fill, List<GranaryTensor> inputs,
                             const GranaryPort** outputs, GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(outputs, "outputs", error));
  GRANARY_RETURN_FAILURE(
      WithContext(table, context, error, [&] { return fill(*context, inputs, error); }));
  *outputs = context->output_ports;
  return GRANARY_OK;
}

}  // namespace

const GranaryPort* granary_v10_input(const ModelTable* table, size_t index) {
  return PortAt(table->inputs, index);
}

const GranaryPort* granary_v10_output(const ModelTable* table, size_t index) {
  return PortAt(table->outputs, index);
}

GranaryStatus granary_v10_load(const ModelTable* table, const char* weights_path,
                               GranaryModel** model, GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(model, "model", error));
  if (weights_path == nullptr && table->embedded_weights == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT,
                  "the path of the weights is null, and none are embedded");
  }
  if (weights_path == nullptr) return LoadModel(*table, table->embedded_weights, {}, model, error);
  Mapping file = {};
  GRANARY_RETURN_FAILURE(MapWeights(*table, weights_path, &file, error));
  return LoadModel(*table, file.start, file, model, error);
}

GranaryStatus granary_v10_load_from_memory(const ModelTable* table, const void* weights,
                                           size_t size, GranaryModel** model, GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(model, "model", error));
  GRANARY_RETURN_FAILURE(CheckWeights(*table, weights, size, error));
  return LoadModel(*table, static_cast<const char*>(weights), {}, model, error);
}

GranaryStatus granary_v10_create_pool(const ModelTable* /*table*/, int threads, GranaryPool** pool,
                                      GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(pool, "pool", error));
  return CreatePool(threads, pool, error);
}

GranaryStatus granary_v10_create_context(const ModelTable* table, const GranaryModel* model,
                                         GranaryPool* pool, GranaryContext** context,
                                         GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(context, "context", error));
  GRANARY_RETURN_FAILURE(CheckOwner(table, model, "model", error));
  return CreateContext(*model, pool, context, error);
}

GranaryStatus granary_v10_set_stream(const ModelTable* table, GranaryContext* context, void* stream,
                                     GranaryError* error) {
  return WithContext(table, context, error, [&] {
    if (context->gpu == nullptr)
      return Report(error, GRANARY_BAD_ARGUMENT, "the model was not compiled for a GPU");
    context->gpu->stream = stream;
    return GRANARY_OK;
  });
}

GranaryStatus granary_v10_set_profiler(const ModelTable* table, GranaryContext* context,
                                       GranaryProfiler* profiler, void* user, GranaryError* error) {
  return WithContext(table, context, error, [&] {
    if (context->gpu != nullptr) {
      return Report(error, GRANARY_BAD_ARGUMENT,
                    "only kernels on a CPU can be timed; for a GPU, use NVIDIA's Nsight Systems");
    }
    context->profiler = profiler;
    context->profiler_user = user;
    return GRANARY_OK;
  });
}

GranaryStatus granary_v10_set_progress_handler(const ModelTable* table, GranaryContext* context,
                                               int (*handler)(void* user), void* user,
                                               GranaryError* error) {
  return WithContext(table, context, error, [&] {
    context->progress_handler = handler;
    context->progress_user = user;
    return GRANARY_OK;
  });
}

GranaryStatus granary_v10_set_seed(const ModelTable* table, GranaryContext* context, uint64_t seed,
                                   GranaryError* error) {
  return WithContext(table, context, error, [&] {
    context->seed = seed;
    context->draws = 0;
    return GRANARY_OK;
  });
}

int granary_v10_cancel(const ModelTable* table, GranaryContext* context) {
  if (context == nullptr || !Owns(table, context->table)) return 0;
  return ChangeState(*context, kContextInUse, kContextCancelled) ? 1 : 0;
}

GranaryStatus granary_v10_run(const ModelTable* table, GranaryContext* context,
                              const GranaryTensor* inputs, size_t input_count,
                              const GranaryTensor* outputs, size_t output_count,
                              GranaryError* error) {
  return WithContext(table, context, error, [&] {
    return Run(*context, {inputs, input_count}, {outputs, output_count}, error);
  });
}

GranaryStatus granary_v10_describe_outputs(const ModelTable* table, GranaryContext* context,
                                           const GranaryTensor* inputs, size_t input_count,
                                           const GranaryPort** outputs, GranaryError* error) {
  return GetOutputPorts(table, context, DescribeOutputs, {inputs, input_count}, outputs, error);
}

GranaryStatus granary_v10_run_in_context(const ModelTable* table, GranaryContext* context,
                                         const GranaryTensor* inputs, size_t input_count,
                                         const GranaryPort** outputs, GranaryError* error) {
  return GetOutputPorts(table, context, RunInContext, {inputs, input_count}, outputs, error);
}

GranaryStatus granary_v10_reset_state(const ModelTable* table, GranaryContext* context,
                                      GranaryError* error) {
  return WithContext(table, context, error, [&] {
    context->kept_state.Reset();
    return GRANARY_OK;
  });
}

GranaryStatus granary_v10_state_length(const ModelTable* table, GranaryContext* context,
                                       int64_t* length, GranaryError* error) {
  return WithContext(table, context, error, [&] {
    if (length == nullptr)
      return Report(error, GRANARY_BAD_ARGUMENT, "the place for the length is null");
    *length = context->kept_state.Length();
    return GRANARY_OK;
  });
}

GranaryStatus granary_v10_truncate_state(const ModelTable* table, GranaryContext* context,
                                         int64_t length, GranaryError* error) {
  return WithContext(table, context, error,
                     [&] { return context->kept_state.Truncate(length, error); });
}

GranaryStatus granary_v10_copy_state(const ModelTable* table, GranaryContext* from,
                                     GranaryContext* into, GranaryError* error) {
  return WithContext(table, from, error, [&] {
    if (into == from) return GRANARY_OK;
    return WithContext(table, into, error,
                       [&] { return into->kept_state.CopyFrom(from->kept_state, error); });
  });
}

void granary_v10_destroy_context(const ModelTable* /*table*/, GranaryContext* context) {
  if (context != nullptr) DestroyContext(context);
}

void granary_v10_destroy_pool(const ModelTable* /*table*/, GranaryPool* pool) {
  if (pool != nullptr) pool->destroy(pool);
}

void granary_v10_unload(const ModelTable* /*table*/, GranaryModel* model) {
  if (model != nullptr) UnloadModel(model);
}

}  // namespace granary::runtime
