// The workers serve one loop at a time. Each thread gets a contiguous share of it and works through
// that from the front; then it takes chunks from the back of the others'. The caller waits only for
// chunks that someone has started, never for a worker that is asleep or has lost its CPU.
#include "runtime/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "runtime/memory.h"
#include "runtime/report.h"
#include "runtime/usable_cpus.h"
#include "runtime/wait_word.h"

namespace granary::runtime {
namespace {

constexpr int kMaxThreads = kMaxCpus;

// Workers leave these signals unblocked, because each is about the thread that receives it. A
// blocked fault kills the process without running its crash handler, and a blocked profiling timer
// charges the time to another thread.
constexpr int kThreadSignals[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,   SIGSEGV,
                                  SIGSYS,  SIGTRAP, SIGPROF, SIGVTALRM};

// Longer than the gaps between a model's loops, so that workers sleep only between runs.
constexpr int64_t kSpinNanoseconds = 300'000;

// A share is measured in steps of one or more iterations, so that a Range fits in one atomic word.
constexpr int64_t kMaxSteps = INT32_MAX;

struct alignas(8) Range {
  uint32_t begin;
  uint32_t end;
};

struct Pool;

// Thread 0 stands for the caller whose loop the workers are running.
struct alignas(kPartAlignment) Thread {
  Range share;  // The steps that nobody has taken.
  Pool* pool;
  pthread_t handle;
};

struct Pool {
  GranaryPool interface;
  Mapping memory;
  Thread* threads;
  size_t started_threads;
  pid_t process;  // The process that started the workers.
  int64_t spin_nanoseconds;

  alignas(kPartAlignment) bool is_taken;  // Whether a caller is using the workers.

  alignas(kPartAlignment) WaitWord generation;  // Changes for each new loop, and to stop.
  bool is_stopping;
  // A worker may read these only while it holds unfinished steps, which keep the loop alive.
  ParallelLoop loop;
  int64_t first_iteration;
  uint64_t step_iterations;

  alignas(kPartAlignment) WaitWord unfinished_steps;
};

// Takes a third of what is left of a share. That keeps calls of the body few, while the small
// chunks near the end balance the load. Returns false if the share is empty.
bool TakeChunk(Range& share, bool from_front, Range* chunk) {
  Range left = {};
  __atomic_load(&share, &left, __ATOMIC_RELAXED);
  while (left.begin < left.end) {
    const uint32_t size = (left.end - left.begin + 2) / 3;
    const uint32_t cut = from_front ? left.begin + size : left.end - size;
    const Range front = {left.begin, cut};
    const Range back = {cut, left.end};
    Range rest = from_front ? back : front;
    if (__atomic_compare_exchange(&share, &left, &rest, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
      *chunk = from_front ? front : back;
      return true;
    }
  }
  return false;
}

// The last step may be short.
int64_t IterationAt(const Pool& pool, uint32_t step) {
  const uint64_t iteration = pool.first_iteration + (step * pool.step_iterations);
  const uint64_t count = pool.loop.count;
  return static_cast<int64_t>(iteration < count ? iteration : count);
}

void RunChunk(const Pool& pool, size_t thread, Range chunk) {
  const ParallelLoop& loop = pool.loop;
  loop.body(loop.frame, loop.thread_scratch + (thread * loop.thread_scratch_stride),
            IterationAt(pool, chunk.begin), IterationAt(pool, chunk.end));
}

// Runs chunks until none is left to take.
void Work(Pool& pool, size_t thread) {
  const size_t threads = pool.interface.threads;
  uint32_t finished = 0;
  for (size_t distance = 0; distance < threads; ++distance) {
    Range& share = pool.threads[(thread + distance) % threads].share;
    for (Range chunk = {}; TakeChunk(share, distance == 0, &chunk);) {
      RunChunk(pool, thread, chunk);
      finished += chunk.end - chunk.begin;
    }
  }
  if (finished > 0 && pool.unfinished_steps.Add(-finished) == 0) pool.unfinished_steps.Wake();
}

void* WorkerMain(void* argument) {
  const auto* self = static_cast<const Thread*>(argument);
  Pool& pool = *self->pool;
  for (uint32_t seen = 0;;) {
    seen = pool.generation.AwaitChange(seen, pool.spin_nanoseconds);
    if (__atomic_load_n(&pool.is_stopping, __ATOMIC_RELAXED)) return nullptr;
    Work(pool, self - pool.threads);
  }
}

void AlertWorkers(Pool& pool) {
  pool.generation.Add(1);
  pool.generation.Wake();
}

void RunWithWorkers(Pool& pool, const ParallelLoop& loop, int64_t first_iteration) {
  const int64_t iterations = loop.count - first_iteration;
  pool.loop = loop;
  pool.first_iteration = first_iteration;
  pool.step_iterations = ((iterations - 1) / kMaxSteps) + 1;
  const uint64_t steps = ((iterations - 1) / pool.step_iterations) + 1;
  pool.unfinished_steps.Add(steps);

  // Rounding up gives the caller, who starts first, a share of even the shortest loop.
  const size_t threads = pool.interface.threads;
  const auto start_of = [&](size_t thread) {
    return static_cast<uint32_t>(((steps * thread) + threads - 1) / threads);
  };
  for (size_t thread = 0; thread < threads; ++thread) {
    Range share = {start_of(thread), start_of(thread + 1)};
    __atomic_store(&pool.threads[thread].share, &share, __ATOMIC_RELEASE);
  }
  AlertWorkers(pool);

  Work(pool, 0);
  for (uint32_t left = pool.unfinished_steps.Load(); left != 0;) {
    left = pool.unfinished_steps.AwaitChange(left, pool.spin_nanoseconds);
  }
}

void Run(GranaryPool* interface, const ParallelLoop& loop) {
  Pool& pool = *reinterpret_cast<Pool*>(interface);
  if (interface->threads == 1 || loop.count == 1) {
    loop.body(loop.frame, loop.thread_scratch, 0, loop.count);
    return;
  }
  // While another caller has the workers, this one goes on alone, and asks again after each chunk.
  const int64_t chunk = ((loop.count - 1) / static_cast<int64_t>(4 * interface->threads)) + 1;
  for (int64_t next = 0; next < loop.count;) {
    if (!__atomic_exchange_n(&pool.is_taken, true, __ATOMIC_ACQUIRE)) {
      RunWithWorkers(pool, loop, next);
      __atomic_store_n(&pool.is_taken, false, __ATOMIC_RELEASE);
      return;
    }
    const int64_t end = chunk < loop.count - next ? next + chunk : loop.count;
    loop.body(loop.frame, loop.thread_scratch, next, end);
    next = end;
  }
}

void Destroy(GranaryPool* interface) {
  Pool& pool = *reinterpret_cast<Pool*>(interface);
  // A forked child lacks the workers, and their handles may by now name threads of its own.
  if (getpid() == pool.process) {
    __atomic_store_n(&pool.is_stopping, true, __ATOMIC_RELAXED);
    AlertWorkers(pool);
    for (size_t thread = 1; thread < pool.started_threads; ++thread) {
      pthread_join(pool.threads[thread].handle, nullptr);
    }
  }
  Unmap(pool.memory);
}

// Returns 0 or an error number. The workers leave the signals that are meant for the whole process
// to the program's own threads.
int StartWorkers(Pool& pool) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int signal : kThreadSignals) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  int failure = 0;
  for (pool.started_threads = 1; pool.started_threads < pool.interface.threads;
       ++pool.started_threads) {
    Thread& thread = pool.threads[pool.started_threads];
    thread.pool = &pool;
    failure = pthread_create(&thread.handle, nullptr, WorkerMain, &thread);
    if (failure != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return failure;
}

}  // namespace

GranaryStatus CreatePool(int threads, GranaryPool** result, GranaryError* error) {
  if (threads < 0 || threads > kMaxThreads) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the number of threads is %d, expected 0 to %d",
                  threads, kMaxThreads);
  }
  const int cpus = threads == 1 ? 1 : UsableCpus();
  if (threads == 0) threads = cpus;

  AllocationLayout layout;
  layout.Add(sizeof(Pool));
  const size_t thread_array = layout.Add(threads * sizeof(Thread));
  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  Pool& pool = *reinterpret_cast<Pool*>(start);
  pool.interface = {.threads = static_cast<size_t>(threads), .run = Run, .destroy = Destroy};
  pool.memory = memory;
  pool.process = getpid();
  pool.threads = reinterpret_cast<Thread*>(start + thread_array);
  // With too few CPUs, a thread that spins keeps one that has work from running.
  pool.spin_nanoseconds = threads <= cpus ? kSpinNanoseconds : 0;

  if (const int failure = StartWorkers(pool); failure != 0) {
    Destroy(&pool.interface);
    errno = failure;
    return Report(error, GRANARY_OUT_OF_RESOURCES, "cannot start %d threads: %m", threads);
  }
  *result = &pool.interface;
  return GRANARY_OK;
}

}  // namespace granary::runtime
