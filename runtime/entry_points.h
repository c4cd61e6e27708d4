// The runtime's only global symbols. Each function MODEL_f of c_interface.h, which documents them,
// calls granary_v7_f with the model's table before its own arguments.
//
// They are weak and hidden, so that the models in one program share one copy and a shared library
// exports none. The version keeps runtimes apart whose tables, handles or kernel ABI differ.
#pragma once

#include "runtime/c_interface.h"
#include "runtime/model_table.h"

namespace granary::runtime {

inline constexpr char kEntryPointPrefix[] = "granary_v7_";

extern "C" {
const GranaryPort* granary_v7_input(const ModelTable* table, size_t index);
const GranaryPort* granary_v7_output(const ModelTable* table, size_t index);
GranaryStatus granary_v7_load(const ModelTable* table, const char* weights_path,
                              GranaryModel** model, GranaryError* error);
GranaryStatus granary_v7_load_from_memory(const ModelTable* table, const void* weights, size_t size,
                                          GranaryModel** model, GranaryError* error);
GranaryStatus granary_v7_create_pool(const ModelTable* table, int threads, GranaryPool** pool,
                                     GranaryError* error);
GranaryStatus granary_v7_create_context(const ModelTable* table, const GranaryModel* model,
                                        GranaryPool* pool, GranaryContext** context,
                                        GranaryError* error);
GranaryStatus granary_v7_set_stream(const ModelTable* table, GranaryContext* context, void* stream,
                                    GranaryError* error);
GranaryStatus granary_v7_set_profiler(const ModelTable* table, GranaryContext* context,
                                      GranaryProfiler* profiler, void* user, GranaryError* error);
GranaryStatus granary_v7_set_progress_handler(const ModelTable* table, GranaryContext* context,
                                              int (*handler)(void* user), void* user,
                                              GranaryError* error);
GranaryStatus granary_v7_set_seed(const ModelTable* table, GranaryContext* context, uint64_t seed,
                                  GranaryError* error);
int granary_v7_cancel(const ModelTable* table, GranaryContext* context);
GranaryStatus granary_v7_run(const ModelTable* table, GranaryContext* context,
                             const GranaryTensor* inputs, size_t input_count,
                             const GranaryTensor* outputs, size_t output_count,
                             GranaryError* error);
GranaryStatus granary_v7_describe_outputs(const ModelTable* table, GranaryContext* context,
                                          const GranaryTensor* inputs, size_t input_count,
                                          const GranaryPort** outputs, GranaryError* error);
GranaryStatus granary_v7_run_in_context(const ModelTable* table, GranaryContext* context,
                                        const GranaryTensor* inputs, size_t input_count,
                                        const GranaryPort** outputs, GranaryError* error);
void granary_v7_destroy_context(const ModelTable* table, GranaryContext* context);
void granary_v7_destroy_pool(const ModelTable* table, GranaryPool* pool);
void granary_v7_unload(const ModelTable* table, GranaryModel* model);
}

}  // namespace granary::runtime
