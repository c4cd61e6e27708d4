#include "runtime/entry_points.h"

#include "runtime/context.h"
#include "runtime/model.h"
#include "runtime/report.h"
#include "runtime/thread_pool.h"

namespace granary::runtime {
namespace {

const GranaryPort* PortAt(List<GranaryPort> ports, size_t index) {
  return index < ports.size ? &ports.items[index] : nullptr;
}

template <typename Handle>
GranaryStatus Clear(Handle** result, const char* what, GranaryError* error) {
  if (result == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the place for the new %s is null", what);
  }
  *result = nullptr;
  return GRANARY_OK;
}

template <typename Handle>
GranaryStatus CheckOwner(const ModelTable* table, const Handle* handle, const char* what,
                         GranaryError* error) {
  if (handle == nullptr) return Report(error, GRANARY_BAD_ARGUMENT, "the %s is null", what);
  if (handle->table != table) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the %s comes from another model's library", what);
  }
  return GRANARY_OK;
}

}  // namespace

const GranaryPort* granary_v1_input(const ModelTable* table, size_t index) {
  return PortAt(table->inputs, index);
}

const GranaryPort* granary_v1_output(const ModelTable* table, size_t index) {
  return PortAt(table->outputs, index);
}

GranaryStatus granary_v1_load(const ModelTable* table, const char* weights_path,
                              GranaryModel** model, GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(model, "model", error));
  if (weights_path == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the path of the weights is null");
  }
  return LoadModel(*table, weights_path, model, error);
}

GranaryStatus granary_v1_create_pool(const ModelTable* /*table*/, int threads, GranaryPool** pool,
                                     GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(pool, "pool", error));
  return CreatePool(threads, pool, error);
}

GranaryStatus granary_v1_create_context(const ModelTable* table, const GranaryModel* model,
                                        GranaryPool* pool, GranaryContext** context,
                                        GranaryError* error) {
  GRANARY_RETURN_FAILURE(Clear(context, "context", error));
  GRANARY_RETURN_FAILURE(CheckOwner(table, model, "model", error));
  return CreateContext(*model, pool, context, error);
}

GranaryStatus granary_v1_run(const ModelTable* table, GranaryContext* context,
                             const GranaryTensor* inputs, size_t input_count,
                             const GranaryTensor* outputs, size_t output_count,
                             GranaryError* error) {
  GRANARY_RETURN_FAILURE(CheckOwner(table, context, "context", error));
  if (__atomic_exchange_n(&context->is_running, true, __ATOMIC_ACQUIRE)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the context is in use; give each thread its own");
  }
  GranaryStatus status = BindArguments(*table, {inputs, input_count}, {outputs, output_count},
                                       context->arguments, error);
  if (status == GRANARY_OK) status = RunCalls(*context, table->calls, error);
  __atomic_store_n(&context->is_running, false, __ATOMIC_RELEASE);
  return status;
}

void granary_v1_destroy_context(const ModelTable* /*table*/, GranaryContext* context) {
  if (context != nullptr) Unmap(context->memory);
}

void granary_v1_destroy_pool(const ModelTable* /*table*/, GranaryPool* pool) {
  if (pool != nullptr) pool->destroy(pool);
}

void granary_v1_unload(const ModelTable* /*table*/, GranaryModel* model) {
  if (model != nullptr) UnloadModel(model);
}

}  // namespace granary::runtime
