// The runtime's only global symbols. Each function MODEL_f of c_interface.h, which documents them,
// calls granary_v10_f with the model's table before its own arguments.
//
// They are weak and hidden, so that the models in one program share one copy and a shared library
// exports none. The version keeps runtimes apart whose tables, handles or kernel ABI differ.
#pragma once

#include "runtime/c_interface.h"
#include "runtime/model_table.h"

namespace granary::runtime {

inline constexpr char kEntryPointPrefix[] = "granary_v10_";

extern "C" {
const GranaryPort* granary_v10_input(const ModelTable* table, size_t index);
const GranaryPort* granary_v10_output(const ModelTable* table, size_t index);
GranaryStatus granary_v10_load(const ModelTable* table, const char* weights_path,
                               GranaryModel** model, GranaryError* error);
GranaryStatus granary_v10_load_from_memory(const ModelTable* table, const void* weights,
                                           size_t size, GranaryModel** model, GranaryError* error);
GranaryStatus granary_v10_create_pool(const ModelTable* table, int threads, GranaryPool** pool,
                                      GranaryError* error);
GranaryStatus granary_v10_create_context(const ModelTable* table, const GranaryModel* model,
                                         GranaryPool* pool, GranaryContext** context,
                                         GranaryError* error);
GranaryStatus granary_v10_set_stream(const ModelTable* table, GranaryContext* context, void* stream,
                                     GranaryError* error);
GranaryStatus granary_v10_set_profiler(const ModelTable* table, GranaryContext* context,
                                       GranaryProfiler* profiler, void* user, GranaryError* error);
GranaryStatus granary_v10_set_progress_handler(const ModelTable* table, GranaryContext* context,
                                               int (*handler)(void* user), void* user,
                                               GranaryError* error);
GranaryStatus granary_v10_set_seed(const ModelTable* table, GranaryContext* context, uint64_t seed,
                                   GranaryError* error);
int granary_v10_cancel(const ModelTable* table, GranaryContext* context);
GranaryStatus granary_v10_run(const ModelTable* table, GranaryContext* context,
                              const GranaryTensor* inputs, size_t input_count,
                              const GranaryTensor* outputs, size_t output_count,
                              GranaryError* error);
GranaryStatus granary_v10_describe_outputs(const ModelTable* table, GranaryContext* context,
                                           const GranaryTensor* inputs, size_t input_count,
                                           const GranaryPort** outputs, GranaryError* error);
GranaryStatus granary_v10_run_in_context(const ModelTable* table, GranaryContext* context,
                                         const GranaryTensor* inputs, size_t input_count,
                                         const GranaryPort** outputs, GranaryError* error);
GranaryStatus granary_v10_reset_state(const ModelTable* table, GranaryContext* context,
                                      GranaryError* error);
GranaryStatus granary_v10_state_length(const ModelTable* table, GranaryContext* context,
                                       int64_t* length, GranaryError* error);
GranaryStatus granary_v10_truncate_state(const ModelTable* table, GranaryContext* context,
                                         int64_t length, GranaryError* error);
GranaryStatus granary_v10_copy_state(const ModelTable* table, GranaryContext* from,
                                     GranaryContext* into, GranaryError* error);
void granary_v10_destroy_context(const ModelTable* table, GranaryContext* context);
void granary_v10_destroy_pool(const ModelTable* table, GranaryPool* pool);
void granary_v10_unload(const ModelTable* table, GranaryModel* model);
}

}  // namespace granary::runtime
