#include "runtime/entry_points.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <fstream>
#include <functional>
#include <string>

#include "runtime/weights_format.h"

namespace granary::runtime {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

constexpr std::array<int64_t, 3> kShape = {2, 1, 2};
constexpr GranaryTensor kTensor = {
    .device = {GRANARY_CPU, 0}, .ndim = 3, .dtype = {GRANARY_INT, 32, 1}, .shape = kShape.data()};
constexpr std::array<const char*, 3> kNoNames{};
constexpr std::array<Register, 3> kExtents = {0, 1, 2};

constexpr Port PortNamed(const char* name) {
  return {{name, kTensor, 16, kNoNames.data()}, {kExtents.data(), kExtents.size()}};
}

constexpr std::array kInputs = {PortNamed("a"), PortNamed("b")};
constexpr Port kOutput = PortNamed("sum");
constexpr std::array<int32_t, 4> kWeights = {10, 20, 30, 40};

std::function<void(GranaryFrame&, void*)> on_kernel;

// sum = weights[a] + b
void LookUpAndAdd(GranaryFrame* frame, void* thread_scratch) {
  if (on_kernel) on_kernel(*frame, thread_scratch);
  const auto body = [](GranaryFrame* frame, void*, int64_t begin, int64_t end) {
    const auto buffer = [&](int index) { return static_cast<int32_t*>(frame->buffers[index]); };
    for (int64_t i = begin; i < end; ++i) {
      const auto index = static_cast<uint32_t>(buffer(0)[i]);
      if (index >= kWeights.size()) frame->fault = {GranaryFault::kIndexOutOfRange, 7, 4};
      buffer(3)[i] = buffer(2)[index % kWeights.size()] + buffer(1)[i];
    }
  };
  frame->parallel_for(frame, body, 4);
}

constexpr std::array<Location, 5> kArguments = {{{MemorySpace::kInput, 0},
                                                 {MemorySpace::kInput, 1},
                                                 {MemorySpace::kWeights},
                                                 {MemorySpace::kOutput},
                                                 {MemorySpace::kArena}}};
constexpr Step kCall = {
    StepAction::kCall, LookUpAndAdd, {kArguments.data(), kArguments.size()}, {}, "the gather"};

class EntryPointsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(Load(WeightsFile(), &model_), "");
    ASSERT_EQ(granary_v10_create_context(&table_, model_, nullptr, &context_, nullptr), GRANARY_OK);
  }

  void TearDown() override {
    on_kernel = nullptr;
    granary_v10_destroy_context(&table_, context_);
    granary_v10_unload(&table_, model_);
  }

  static std::string WeightsFile(WeightsPreamble preamble = kPreamble) {
    std::string file(reinterpret_cast<const char*>(&preamble), sizeof(preamble));
    file.resize(kWeightsHeaderBytes);
    file.append(reinterpret_cast<const char*>(kWeights.data()), sizeof(kWeights));
    return file.append(preamble.version == kFirstWeightsVersion ? 0 : kWeightsChecksumBytes, 'c');
  }

  // Empty after a success.
  std::string Message(GranaryStatus status) const {
    return status == GRANARY_OK ? "" : error_.message;
  }

  std::string Load(const std::string& file, GranaryModel** model) {
    const std::string path = testing::TempDir() + "/net.weights";
    std::remove(path.c_str());
    std::ofstream(path, std::ios::binary) << file;
    return Message(granary_v10_load(&table_, path.c_str(), model, &error_));
  }

  // The tensors are a, b and sum.
  std::string RunAfter(const std::function<void(GranaryTensor*)>& change = [](auto*) {}) {
    std::array tensors = {kTensor, kTensor, kTensor};
    tensors[0].data = a_.data();
    tensors[1].data = b_.data();
    tensors[2].data = sum_.data();
    change(tensors.data());
    return Message(granary_v10_run(&table_, context_, tensors.data(), 2, &tensors[2], 1, &error_));
  }

  static constexpr WeightsPreamble kPreamble = {kWeightsMagic, kWeightsVersion, 16, {{7}, {9}}};

  ModelTable table_ = {.inputs = {kInputs.data(), 2},
                       .outputs = {&kOutput, 1},
                       .steps = {&kCall, 1},
                       .registers = {kShape.data(), kShape.size()},
                       .arena_bytes = 3'000'000,
                       .weights_bytes = 16,
                       .scratch_bytes = 100,
                       .thread_scratch_bytes = 5000,
                       .argument_count = kArguments.size(),
                       .weights_fingerprint = kPreamble.fingerprint};
  GranaryModel* model_ = nullptr;
  GranaryContext* context_ = nullptr;
  GranaryError error_{};
  std::array<int32_t, 4> a_ = {3, 2, 1, 0};
  std::array<int32_t, 5> b_ = {1, 2, 3, 4, 5};
  std::array<int32_t, 4> sum_{};
};

TEST_F(EntryPointsTest, HonoursOffsetsAndCompactStrides) {
  const std::array<int64_t, 3> strides = {2, 99, 1};
  EXPECT_EQ(RunAfter([&](auto* t) { t[0].strides = strides.data(), t[1].byte_offset = 4; }), "");
  EXPECT_THAT(sum_, ElementsAre(42, 33, 24, 15));
}

TEST_F(EntryPointsTest, NamesTheWrongArgument) {
  const std::array<int64_t, 3> other = {1, 1, 2};
  EXPECT_EQ(RunAfter([](auto* t) { t[1].dtype = {GRANARY_BFLOAT, 16, 1}; }),
            "input 1 'b' has type bf16, expected i32");
  EXPECT_EQ(RunAfter([](auto* t) { t[1].dtype = {200, 32, 4}; }),
            "input 1 'b' has type (code 200, 32 bits, 4 lanes), expected i32");
  EXPECT_EQ(RunAfter([](auto* t) { t[0].ndim = -1; }),
            "input 0 'a' has rank -1, expected shape [2, 1, 2]");
  EXPECT_EQ(RunAfter([&](auto* t) { t[2].shape = other.data(); }),
            "output 0 'sum' has shape [1, 1, 2], expected [2, 1, 2]");
  EXPECT_THAT(RunAfter([&](auto* t) { t[0].strides = other.data(); }), HasSubstr("strides [1, 1"));
  EXPECT_THAT(RunAfter([](auto* t) { t[0].device.device_type = 2; }), HasSubstr("device type 2"));
  EXPECT_THAT(RunAfter([](auto* t) { t[0].shape = nullptr; }), EndsWith("null shape"));
  EXPECT_THAT(RunAfter([](auto* t) { t[0].data = nullptr; }), EndsWith("null data"));
  EXPECT_THAT(RunAfter([](auto* t) { t[1].byte_offset = 2; }), EndsWith("aligned to 4 bytes"));
  EXPECT_THAT(RunAfter([](auto* t) { t[1].byte_offset = -4; }), EndsWith("end of memory"));
  EXPECT_THAT(sum_, testing::Each(0));
}

TEST_F(EntryPointsTest, OnlyInputsMayOverlap) {
  EXPECT_EQ(RunAfter([](auto* t) { t[1].data = t[0].data; }), "");
  EXPECT_EQ(RunAfter([&](auto* t) { t[2].data = &b_[1]; }), "output 'sum' overlaps input 'b'");
}

TEST_F(EntryPointsTest, AContextKeepsOutputsAndRefusesThemAsInputs) {
  std::array inputs = {kTensor, kTensor};
  inputs[0].data = a_.data();
  inputs[1].data = b_.data();
  const GranaryPort* kept = nullptr;
  const auto run = [&] {
    return Message(granary_v10_run_in_context(&table_, context_, inputs.data(), 2, &kept, &error_));
  };
  ASSERT_EQ(run(), "");
  ASSERT_EQ(kept->bytes, sizeof(sum_));
  std::memcpy(sum_.data(), kept->tensor.data, kept->bytes);
  EXPECT_THAT(sum_, ElementsAre(41, 32, 23, 14));

  inputs[1] = kept->tensor;
  EXPECT_THAT(run(), HasSubstr("overlaps"));
  EXPECT_EQ(kept, nullptr);
}

TEST_F(EntryPointsTest, AnOutputThatDependsOnDataCannotLieInTheCallersMemory) {
  Port output = kOutput;
  output.depends_on_data = 1;
  table_.outputs.items = &output;
  EXPECT_EQ(RunAfter(), "the shape of output 'sum' depends on data, so call run_in_context");
  table_.outputs.items = &kOutput;
}

TEST_F(EntryPointsTest, AFaultDoesNotOutliveItsRun) {
  a_[2] = -1;
  EXPECT_EQ(RunAfter(), "index out of range in the gather: it is 7, on an axis of 4");
  a_[2] = 0;
  EXPECT_EQ(RunAfter(), "");
}

TEST_F(EntryPointsTest, WorkingMemoryIsPageAlignedAndApart) {
  int calls = 0;
  on_kernel = [&](GranaryFrame& frame, void* thread_scratch) {
    const std::array<std::pair<void*, size_t>, 3> parts = {
        {{frame.buffers[4], table_.arena_bytes},
         {frame.scratch, table_.scratch_bytes},
         {thread_scratch, table_.thread_scratch_bytes}}};
    for (const auto& [start, size] : parts) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(start) % 4096, 0);
      EXPECT_EQ(std::string_view(static_cast<char*>(start), size).find('x'), std::string::npos);
      std::memset(start, 'x', size);
    }
    ++calls;
  };
  EXPECT_EQ(RunAfter(), "");
  EXPECT_EQ(calls, 1);
}

TEST_F(EntryPointsTest, AContextServesOneRunAtATime) {
  std::string inner;
  on_kernel = [&](GranaryFrame&, void*) { inner = RunAfter(); };
  EXPECT_EQ(RunAfter(), "");
  EXPECT_THAT(inner, HasSubstr("the context is in use"));
}

TEST_F(EntryPointsTest, RefusesNullAndForeignHandles) {
  const ModelTable other = table_;
  GranaryContext* context = context_;
  EXPECT_EQ(Message(granary_v10_create_context(&other, model_, nullptr, &context, &error_)),
            "the model comes from another model's library");
  EXPECT_EQ(context, nullptr);
  granary_v10_destroy_context(&table_, context);
  EXPECT_EQ(Message(granary_v10_run(&table_, nullptr, nullptr, 2, nullptr, 1, &error_)),
            "the context is null");
  EXPECT_EQ(Message(granary_v10_run(&table_, context_, nullptr, 2, nullptr, 1, &error_)),
            "the array of inputs is null");
  EXPECT_EQ(granary_v10_run(&other, context_, nullptr, 2, nullptr, 1, nullptr),
            GRANARY_BAD_ARGUMENT);
  EXPECT_EQ(granary_v10_create_pool(&table_, 1, nullptr, nullptr), GRANARY_BAD_ARGUMENT);
}

TEST_F(EntryPointsTest, RefusesWrongWeights) {
  GranaryModel* model = nullptr;
  const std::string good = WeightsFile();
  EXPECT_THAT(Load("", &model), EndsWith("net.weights: not a Granary weights file"));
  EXPECT_THAT(Load("x" + good, &model), EndsWith("not a Granary weights file"));
  EXPECT_THAT(Load(good.substr(0, good.size() - 1), &model), HasSubstr("is truncated"));
  EXPECT_THAT(Load(good + "x", &model), HasSubstr("is too long"));
  EXPECT_THAT(Load(WeightsFile({kWeightsMagic, 3}), &model), HasSubstr("format version 3"));
  EXPECT_THAT(Load(WeightsFile({kWeightsMagic, 2, 16, {{7}}}), &model), HasSubstr("another order"));
  EXPECT_THAT(Load(WeightsFile({kWeightsMagic, 1, 16, {{8}}}), &model), HasSubstr("other code"));
  EXPECT_THAT(Load(WeightsFile({kWeightsMagic, 1, 15, {{7}}}), &model), HasSubstr("other code"));

  const auto load_path = [&](const std::string& path) {
    return Message(granary_v10_load(&table_, path.c_str(), &model, &error_));
  };
  EXPECT_THAT(load_path(testing::TempDir()), EndsWith("Is a directory"));
  EXPECT_THAT(load_path(std::string(1000, 'x')), EndsWith("cannot open: File name too long"));
  EXPECT_EQ(model, nullptr);
}

TEST_F(EntryPointsTest, WeightsOfTheFirstFormatNeedOnlyTheLayout) {
  GranaryModel* model = nullptr;
  EXPECT_EQ(Load(WeightsFile({kWeightsMagic, kFirstWeightsVersion, 16, {{7}}}), &model), "");
  granary_v10_unload(&table_, model);
}

TEST_F(EntryPointsTest, WeightsThatAreOverwrittenFailTheRun) {
  const auto overwrite = [](const std::string& file) {
    std::ofstream(testing::TempDir() + "/net.weights", std::ios::binary) << file;
  };
  std::string retrained = WeightsFile();
  ++retrained.back();
  for (const std::string& file : {retrained, std::string("something shorter")}) {
    overwrite(file);
    EXPECT_THAT(RunAfter(), HasSubstr("overwritten after it was loaded"));
  }
  overwrite(WeightsFile());
  EXPECT_EQ(RunAfter(), "");
  on_kernel = [&](GranaryFrame&, void*) { overwrite(retrained); };
  EXPECT_THAT(RunAfter(), HasSubstr("overwritten after it was loaded"));
}

TEST_F(EntryPointsTest, CancellingEndsOnlyTheCurrentRunBeforeItsNextKernel) {
  const std::array steps = {kCall, kCall, kCall};
  table_.steps = {steps.data(), steps.size()};
  const ModelTable other = table_;
  int calls = 0;
  on_kernel = [&](GranaryFrame&, void*) {
    if (++calls != 2) return;
    EXPECT_EQ(granary_v10_cancel(&other, context_), 0);
    EXPECT_EQ(granary_v10_cancel(&table_, context_), 1);
  };
  EXPECT_EQ(RunAfter(), "the run was cancelled");
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(granary_v10_cancel(&table_, context_), 0);
  EXPECT_EQ(granary_v10_cancel(&table_, nullptr), 0);
  EXPECT_EQ(RunAfter(), "");
  EXPECT_EQ(calls, 5);
}

TEST_F(EntryPointsTest, ReportsALackOfMemory) {
  table_.arena_bytes = size_t{1} << 48;
  GranaryContext* context = nullptr;
  EXPECT_EQ(granary_v10_create_context(&table_, model_, nullptr, &context, &error_),
            GRANARY_OUT_OF_RESOURCES);
  EXPECT_THAT(error_.message, HasSubstr("cannot allocate"));
}

TEST_F(EntryPointsTest, RefusesACpuThatLacksAFeature) {
  table_.target_name = "a later level";
  table_.required_features = {~uint64_t{0}};
  GranaryModel* model = nullptr;
  EXPECT_THAT(Load(WeightsFile(), &model), HasSubstr("the model was compiled for a later level"));
  EXPECT_EQ(model, nullptr);
}

}  // namespace
}  // namespace granary::runtime
