// The runtime's only global symbols. A model's function MODEL_f in c_interface.h is a call of
// granary_v3_f with the model's table before its arguments.
//
// They are weak and hidden, so that the models in one program share one copy and a shared library
// exports none. The version keeps runtimes apart whose tables, handles or kernel ABI differ.
#pragma once

#include "runtime/c_interface.h"
#include "runtime/model_table.h"

namespace granary::runtime {

inline constexpr char kEntryPointPrefix[] = "granary_v3_";

extern "C" {
const GranaryPort* granary_v3_input(const ModelTable* table, size_t index);
const GranaryPort* granary_v3_output(const ModelTable* table, size_t index);
GranaryStatus granary_v3_load(const ModelTable* table, const char* weights_path,
                              GranaryModel** model, GranaryError* error);
GranaryStatus granary_v3_load_from_memory(const ModelTable* table, const void* weights, size_t size,
                                          GranaryModel** model, GranaryError* error);
GranaryStatus granary_v3_create_pool(const ModelTable* table, int threads, GranaryPool** pool,
                                     GranaryError* error);
GranaryStatus granary_v3_create_context(const ModelTable* table, const GranaryModel* model,
                                        GranaryPool* pool, GranaryContext** context,
                                        GranaryError* error);
GranaryStatus granary_v3_set_stream(const ModelTable* table, GranaryContext* context, void* stream,
                                    GranaryError* error);
GranaryStatus granary_v3_set_profiler(const ModelTable* table, GranaryContext* context,
                                      GranaryProfiler* profiler, void* user, GranaryError* error);
GranaryStatus granary_v3_run(const ModelTable* table, GranaryContext* context,
                             const GranaryTensor* inputs, size_t input_count,
                             const GranaryTensor* outputs, size_t output_count,
                             GranaryError* error);
GranaryStatus granary_v3_describe_outputs(const ModelTable* table, GranaryContext* context,
                                          const GranaryTensor* inputs, size_t input_count,
                                          const GranaryPort** outputs, GranaryError* error);
GranaryStatus granary_v3_run_in_context(const ModelTable* table, GranaryContext* context,
                                        const GranaryTensor* inputs, size_t input_count,
                                        const GranaryPort** outputs, GranaryError* error);
void granary_v3_destroy_context(const ModelTable* table, GranaryContext* context);
void granary_v3_destroy_pool(const ModelTable* table, GranaryPool* pool);
void granary_v3_unload(const ModelTable* table, GranaryModel* model);
}

}  // namespace granary::runtime
