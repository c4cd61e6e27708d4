#include "runtime/thread_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <functional>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace granary::runtime {
namespace {

using testing::ElementsAre;
using testing::Pair;

using Pool = std::unique_ptr<GranaryPool, void (*)(GranaryPool*)>;
using Body = std::function<void(size_t thread, int64_t begin, int64_t end)>;
using Ranges = std::vector<std::pair<int64_t, int64_t>>;

Pool MakePool(int threads) {
  GranaryPool* pool = nullptr;
  EXPECT_EQ(CreatePool(threads, &pool, nullptr), GRANARY_OK);
  return {pool, pool->destroy};
}

// A thread's scratch is one byte here, so its address gives the thread's number.
void ParallelFor(const Pool& pool, int64_t count, const Body& body) {
  struct State {
    const Body& body;
    std::vector<char> scratch;
  } state = {body, std::vector<char>(pool->threads)};
  GranaryFrame frame = {.scratch = &state};
  const auto trampoline = [](GranaryFrame* frame, void* scratch, int64_t begin, int64_t end) {
    const auto& state = *static_cast<State*>(frame->scratch);
    state.body(static_cast<char*>(scratch) - state.scratch.data(), begin, end);
  };
  pool->run(pool.get(), {&frame, trampoline, count, state.scratch.data(), 1});
}

void ExpectExactCover(const Pool& pool, int64_t count) {
  std::vector<Ranges> of_thread(pool->threads);  // Unguarded: no two threads may share scratch.
  ParallelFor(pool, count, [&](size_t thread, int64_t begin, int64_t end) {
    of_thread.at(thread).emplace_back(begin, end);
    if (begin % 3 == 0) std::this_thread::yield();
  });
  Ranges ranges;
  for (const Ranges& some : of_thread) ranges.insert(ranges.end(), some.begin(), some.end());
  std::ranges::sort(ranges);
  int64_t next = 0;
  for (const auto& [begin, end] : ranges) {
    ASSERT_EQ(begin, next);
    ASSERT_LT(begin, end);
    next = end;
  }
  EXPECT_EQ(next, count);
}

TEST(ThreadPoolTest, OneThreadCallsTheBodyOnce) {
  Ranges ranges;
  ParallelFor(MakePool(1), 1000,
              [&](size_t, int64_t begin, int64_t end) { ranges.emplace_back(begin, end); });
  EXPECT_THAT(ranges, ElementsAre(Pair(0, 1000)));
}

TEST(ThreadPoolTest, RunsEveryIterationOnce) {
  std::mt19937_64 random(1);
  for (const int threads : {0, 2, 3, 16}) {
    const Pool pool = MakePool(threads);
    for (int64_t count = 1; count < 40; ++count) ExpectExactCover(pool, count);
    for (int bits = 6; bits < 63; ++bits) ExpectExactCover(pool, 1 + (random() >> (64 - bits)));
    ExpectExactCover(pool, INT64_MAX);
  }
}

TEST(ThreadPoolTest, ManyCallersShareOnePool) {
  const Pool pool = MakePool(3);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int64_t count = 1; count < 100; ++count) ExpectExactCover(pool, count);
      ExpectExactCover(pool, INT64_MAX);
    });
  }
}

// Nobody gets past a first chunk until all have one, so nobody steals before that.
TEST(ThreadPoolTest, EachThreadStartsOnItsOwnShare) {
  const Pool pool = MakePool(4);
  std::vector<int64_t> first(4, -1);
  std::atomic<int> started = 0;
  ParallelFor(pool, 400, [&](size_t thread, int64_t begin, int64_t) {
    if (first[thread] >= 0) return;
    first[thread] = begin;
    for (++started; started < 4;) std::this_thread::yield();
  });
  EXPECT_THAT(first, ElementsAre(0, 100, 200, 300));
}

TEST(ThreadPoolTest, AStuckThreadLosesTheRestOfItsShare) {
  std::atomic<int64_t> done = 0;
  int64_t callers_iterations = 0;
  ParallelFor(MakePool(2), 600, [&](size_t thread, int64_t begin, int64_t end) {
    done += end - begin;
    if (thread != 0) return;
    callers_iterations += end - begin;
    while (done < 600) std::this_thread::yield();
  });
  EXPECT_LT(callers_iterations, 300);
}

TEST(ThreadPoolTest, WorkersTakeTheirOwnSignalsAndNotThoseOfTheProcess) {
  sigset_t mask;
  std::atomic<bool> is_read = false;
  ParallelFor(MakePool(2), 2, [&](size_t thread, int64_t, int64_t) {
    if (thread != 0) {
      pthread_sigmask(SIG_BLOCK, nullptr, &mask);
      is_read = true;
    }
    while (!is_read) std::this_thread::yield();
  });
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPROF})
    EXPECT_EQ(sigismember(&mask, signal), 0) << signal;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1})
    EXPECT_EQ(sigismember(&mask, signal), 1) << signal;
}

TEST(ThreadPoolTest, RefusesABadNumberOfThreads) {
  GranaryPool* pool = nullptr;
  GranaryError error;
  EXPECT_EQ(CreatePool(-1, &pool, nullptr), GRANARY_BAD_ARGUMENT);
  EXPECT_EQ(CreatePool(1025, &pool, &error), GRANARY_BAD_ARGUMENT);
  EXPECT_STREQ(error.message, "the number of threads is 1025, expected 0 to 1024");
}

}  // namespace
}  // namespace granary::runtime
