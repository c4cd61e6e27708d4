// The C interface of a model that Granary compiled.
#ifndef GRANARY_MODEL_H_
#define GRANARY_MODEL_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Every model's header has these types.
#ifndef GRANARY_TYPES_V3
#define GRANARY_TYPES_V3

typedef enum GranaryStatus {
  GRANARY_OK = 0,
  GRANARY_BAD_ARGUMENT = 1,
  GRANARY_BAD_WEIGHTS = 2,       // The file is unreadable, damaged, or meant for other code.
  GRANARY_UNSUPPORTED_CPU = 3,   // It lacks instructions of the model's target.
  GRANARY_OUT_OF_RESOURCES = 4,  // Memory or threads.
  GRANARY_BAD_DATA = 5,          // An index was out of range, or an integer was divided by zero.
  GRANARY_BAD_SHAPE = 6,         // A shape that follows from the inputs does not suit a node.
  GRANARY_UNSUPPORTED_GPU = 7,   // There is no driver or no GPU, or either is too old.
  GRANARY_GPU_FAILED = 8,        // The driver reported any other error.
  GRANARY_EXTERN_FAILED = 9,     // A GranaryExtern returned a message.
  GRANARY_CANCELLED = 10         // By `cancel`, or by the progress handler.
} GranaryStatus;

// A function that fails describes why in one of these, unless it is given NULL.
typedef struct GranaryError {
  char message[512];
} GranaryError;

// DLPack's numbers for the devices and for the kinds of element.
enum { GRANARY_CPU = 1, GRANARY_CUDA = 2, GRANARY_CUDA_HOST = 3 };
enum { GRANARY_INT = 0, GRANARY_UINT = 1, GRANARY_FLOAT = 2, GRANARY_BFLOAT = 4, GRANARY_BOOL = 6 };
enum {
  GRANARY_FLOAT8_E4M3FN = 10,
  GRANARY_FLOAT8_E4M3FNUZ = 11,
  GRANARY_FLOAT8_E5M2 = 12,
  GRANARY_FLOAT8_E5M2FNUZ = 13,
  GRANARY_FLOAT8_E8M0FNU = 14,
  GRANARY_FLOAT6_E2M3FN = 15,
  GRANARY_FLOAT6_E3M2FN = 16,
  GRANARY_FLOAT4_E2M1FN = 17
};

typedef struct GranaryDevice {
  int32_t device_type;
  int32_t device_id;
} GranaryDevice;

// An element of fewer than 8 bits lies in the low bits of a byte of its own. DLPack calls that
// padded; a packed tensor must be unpacked first.
typedef struct GranaryDataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} GranaryDataType;

// DLPack's DLTensor, field for field: cast a pointer to one into a pointer to the other.
typedef struct GranaryTensor {
  void* data;  // Plus byte_offset, it must be a multiple of the element's size.
  GranaryDevice device;
  int32_t ndim;
  GranaryDataType dtype;
  const int64_t* shape;
  const int64_t* strides;  // NULL, or those of a compact row-major tensor.
  uint64_t byte_offset;
} GranaryTensor;

// An input or output. Copy `tensor` and point its `data` at `bytes` bytes to make an argument.
// An extent that is not known yet is GRANARY_UNKNOWN_EXTENT, and then `bytes` is 0.
typedef struct GranaryPort {
  const char* name;
  GranaryTensor tensor;
  size_t bytes;
  // For each axis, NULL if its extent is fixed, and otherwise a variable or a formula of variables.
  const char* const* axis_names;
} GranaryPort;

enum { GRANARY_UNKNOWN_EXTENT = -1 };

// A function that --extern names. It fills the outputs, and returns NULL or else why it could not.
// Every tensor is compact and on the CPU. There is one attribute for each name before the NULL.
typedef const char* GranaryExtern(const GranaryTensor* inputs, size_t input_count,
                                  const GranaryTensor* outputs, size_t output_count,
                                  const GranaryTensor* attributes,
                                  const char* const* attribute_names);

// One call of a kernel that has just ended.
typedef struct GranaryKernelCall {
  size_t kernel;             // Its position among the kernels in NAME.json.
  const char* nodes;         // Those of the model that it computes.
  const int64_t* variables;  // The values of its symbolic extents: s0, s1 and so on.
  size_t variable_count;
  int64_t nanoseconds;
} GranaryKernelCall;

typedef void GranaryProfiler(void* user, const GranaryKernelCall* call);

typedef struct GranaryModel GranaryModel;      // Weights. Any number of threads may share one.
typedef struct GranaryContext GranaryContext;  // Working memory, for one run at a time.
typedef struct GranaryPool GranaryPool;        // Threads. Contexts of any models may share one.

#endif  // GRANARY_TYPES_V3

// These return NULL past the last input or output.
const GranaryPort* MODEL_input(size_t index);
const GranaryPort* MODEL_output(size_t index);

// Maps the weights file. While it is loaded it may be replaced by a rename; once it is overwritten,
// runs fail. With a NULL path, it uses the weights that were embedded in the library.
GranaryStatus MODEL_load(const char* weights_path, GranaryModel** model, GranaryError* error);

// Uses the bytes of a weights file where they are. They must start at a multiple of 64, and stay as
// they are until the model is unloaded.
GranaryStatus MODEL_load_from_memory(const void* weights, size_t size, GranaryModel** model,
                                     GranaryError* error);

// `threads` counts the thread that calls run; it is at most 1024, and 0 means one for each CPU
// that the process may use, within its cgroup's quota. This library must stay loaded until the pool
// is destroyed.
GranaryStatus MODEL_create_pool(int threads, GranaryPool** pool, GranaryError* error);

// The model and the pool must outlive the context. With a NULL pool, runs use the calling thread.
GranaryStatus MODEL_create_context(const GranaryModel* model, GranaryPool* pool,
                                   GranaryContext** context, GranaryError* error);

// For a model on a GPU: later runs put their work on this CUstream or cudaStream_t, after what is
// there already. A run still returns only when its work is done.
GranaryStatus MODEL_set_stream(GranaryContext* context, void* stream, GranaryError* error);

// For a model on a CPU: later runs call `profiler` after each kernel, on the thread that runs. NULL
// turns that off again.
GranaryStatus MODEL_set_profiler(GranaryContext* context, GranaryProfiler* profiler, void* user,
                                 GranaryError* error);

// Later runs call `handler` between two kernels about every 50 ms, on the thread that runs, and end
// with GRANARY_CANCELLED if it returns anything but 0. NULL turns that off again.
GranaryStatus MODEL_set_progress_handler(GranaryContext* context, int (*handler)(void* user),
                                         void* user, GranaryError* error);

// Restarts the random numbers of later runs from `seed`, which is 0 in a new context. Each run then
// draws new ones, and the same runs after the same seed draw the same, with any number of threads.
GranaryStatus MODEL_set_seed(GranaryContext* context, uint64_t seed, GranaryError* error);

// Makes the context's current run end with GRANARY_CANCELLED before its next kernel. Any thread or
// signal handler may call it. Returns 0, and does nothing, if no call is using the context or that
// call has been cancelled already.
int MODEL_cancel(GranaryContext* context);

// Checks the tensors and fills the outputs' data, which may overlap no other argument's. It
// allocates only when symbolic extents need more memory than they did before. After a failure the
// outputs mean nothing, and the context is still usable, unless the GPU failed.
GranaryStatus MODEL_run(GranaryContext* context, const GranaryTensor* inputs, size_t input_count,
                        const GranaryTensor* outputs, size_t output_count, GranaryError* error);

// Points `outputs` at one port for each output, with the shape that a run on inputs of these shapes
// would give it, unless that depends on data. The inputs' data may be NULL. The ports lie in the
// context, until this function or the next is called on it again.
GranaryStatus MODEL_describe_outputs(GranaryContext* context, const GranaryTensor* inputs,
                                     size_t input_count, const GranaryPort** outputs,
                                     GranaryError* error);

// Runs, and points `outputs` at such ports, whose data lies in the context too. Only this function
// can run a model that has an output whose shape depends on data.
GranaryStatus MODEL_run_in_context(GranaryContext* context, const GranaryTensor* inputs,
                                   size_t input_count, const GranaryPort** outputs,
                                   GranaryError* error);

// With --state, a context keeps tensors from one run to the next, and a run that fails leaves them
// as they were. This makes them what they are in a new context.
GranaryStatus MODEL_reset_state(GranaryContext* context, GranaryError* error);

// Gives the number of positions in the longest of the state's caches, or 0 if it has none.
GranaryStatus MODEL_state_length(GranaryContext* context, int64_t* length, GranaryError* error);

// Cuts the caches back to their first `length` positions. It fails if the state has no cache, or if
// that would have to undo a run that replaced some of it. A length of 0 resets the state.
GranaryStatus MODEL_truncate_state(GranaryContext* context, int64_t length, GranaryError* error);

// Gives `into` a copy of the state of `from`. A failure leaves both as they were.
GranaryStatus MODEL_copy_state(GranaryContext* from, GranaryContext* into, GranaryError* error);

// These accept NULL, which is what a function that fails leaves in its handle.
void MODEL_destroy_context(GranaryContext* context);
void MODEL_destroy_pool(GranaryPool* pool);
void MODEL_unload(GranaryModel* model);

#ifdef __cplusplus
}
#endif

#endif  // GRANARY_MODEL_H_
