// A program that treats a model as real hosts do. Its argument names one scenario, and it exits
// with status 0 if the model works in it. library_test.cc has the models.
#define _GNU_SOURCE

#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net.h"

#define EXPECT(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)

enum { kCount = 1 << 18 };

static GranaryModel* model;
static GranaryContext* context;

// The control bits of the thread's floating-point mode.
#ifdef __x86_64__
static const uint64_t kFlushToZero = 0x8040;
static uint64_t Mode(void) { return __builtin_ia32_stmxcsr() & ~0x3fU; }
static void SetMode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
static const uint64_t kFlushToZero = 1 << 24;
static uint64_t Mode(void) {
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void SetMode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

static void SpoilMode(void) {
  SetMode(Mode() | kFlushToZero);
  fesetround(FE_UPWARD);
}

// An extern function that copies its input, and leaves its thread in a mode of its own.
const char* copy_and_spoil(const GranaryTensor* inputs, size_t input_count,
                           const GranaryTensor* outputs, size_t output_count,
                           const GranaryTensor* attributes, const char* const* attribute_names) {
  (void)input_count, (void)output_count, (void)attributes, (void)attribute_names;
  if ((Mode() & kFlushToZero) != 0) return "the caller's mode came through";
  memcpy(outputs->data, inputs->data, kCount * sizeof(float));
  SetMode(Mode() | kFlushToZero);
  return NULL;
}

static GranaryStatus Run(GranaryContext* in, void* input_data, void* output_data) {
  GranaryTensor input = net_input(0)->tensor;
  GranaryTensor output = net_output(0)->tensor;
  input.data = input_data;
  output.data = output_data;
  return net_run(in, &input, 1, &output, 1, NULL);
}

static GranaryPool* NewPool(void) {
  GranaryPool* pool = NULL;
  EXPECT(net_create_pool(3, &pool, NULL) == GRANARY_OK);
  return pool;
}

// Runs on float16's subnormals, and wants the bytes of the first such run.
static void ExpectUsualAnswer(GranaryPool* pool) {
  static uint16_t halves[kCount];
  static uint32_t usual[kCount];
  static uint32_t answer[kCount];
  const int is_first = halves[0] == 0;
  for (int i = 0; i < kCount; ++i) halves[i] = 1 + (i % 1023);
  GranaryContext* own = NULL;
  EXPECT(net_create_context(model, pool, &own, NULL) == GRANARY_OK);
  EXPECT(Run(own, halves, is_first ? usual : answer) == GRANARY_OK);
  EXPECT(is_first || memcmp(answer, usual, sizeof(usual)) == 0);
  EXPECT(usual[0] != 0);
  net_destroy_context(own);
}

static void ChangeModes(void) {
  const uint64_t usual = Mode();
  GranaryPool* before = NewPool();
  ExpectUsualAnswer(NULL);
  EXPECT(Mode() == usual);
  SpoilMode();
  const uint64_t spoilt = Mode();
  GranaryPool* pools[] = {NULL, before, NewPool()};
  EXPECT(net_load("out/net.weights", &model, NULL) == GRANARY_OK);
  for (int i = 0; i < 9; ++i) ExpectUsualAnswer(pools[i % 3]);
  EXPECT(Mode() == spoilt);
}

static void Fork(void) {
  GranaryPool* inherited = NewPool();
  ExpectUsualAnswer(inherited);
  if (fork() == 0) {
    alarm(60);
    GranaryPool* own = NewPool();
    ExpectUsualAnswer(inherited);
    net_destroy_pool(inherited);
    ExpectUsualAnswer(own);
    net_destroy_pool(own);
    exit(0);
  }
  int status = 0;
  EXPECT(wait(&status) > 0 && status == 0);
  ExpectUsualAnswer(inherited);
  net_destroy_pool(inherited);
}

static void CancelOnSignal(int number) {
  (void)number;
  net_cancel(context);
}

static int StopAtSecondCall(void* calls) { return ++*(int*)calls == 2; }

static void Cancel(void) {
  char endless = 1;
  char none = 0;
  int calls = 0;
  float output = 0;
  EXPECT(net_create_context(model, NULL, &context, NULL) == GRANARY_OK);
  EXPECT(net_set_progress_handler(context, StopAtSecondCall, &calls, NULL) == GRANARY_OK);
  EXPECT(Run(context, &endless, &output) == GRANARY_CANCELLED && calls == 2);
  EXPECT(net_set_progress_handler(context, NULL, NULL, NULL) == GRANARY_OK);

  const struct itimerval often = {{0, 10000}, {0, 10000}};
  signal(SIGALRM, CancelOnSignal);
  setitimer(ITIMER_REAL, &often, NULL);
  EXPECT(Run(context, &endless, &output) == GRANARY_CANCELLED);
  signal(SIGALRM, SIG_IGN);
  EXPECT(Run(context, &none, &output) == GRANARY_OK);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2 && net_load("out/net.weights", &model, NULL) == GRANARY_OK);
  if (strcmp(argv[1], "modes") == 0) {
    ChangeModes();
  } else if (strcmp(argv[1], "fork") == 0) {
    Fork();
  } else {
    Cancel();
  }
  return 0;
}
