// These tests use the real task program and runner, and inject faults when a candidate is linked.

#include "compiler/tune/kernel_tuner.h"

#include <atomic>
#include <nlohmann/json.hpp>

#include "compiler/link/link_io.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/task/request.h"
#include "compiler/tune/local_measurer.h"
#include "compiler/tune/tune.h"
#include "executor/process_pool.h"
#include "ir/graph/text.h"
#include "scheduler/scheduler.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Target kTarget = Must(TargetNamed("x86-64-v2"));
constexpr std::string_view kNegation = "%x = parameter {dtype=f32, shape=[4096]}  %y = neg %x";

Deadline InAWhile() { return std::chrono::steady_clock::now() + Seconds(250); }

Workloads WorkloadsOf(std::string_view body, const Bindings& sizes = {}) {
  const Function graph = Ok(ParseFunction(Format("func {{ {} return %y }}", body)));
  Workloads workloads{2};
  Ok(workloads.AddRun(Ok(PlanGraph(graph, std::vector<std::string>{"y"}, kTarget)), sizes));
  return workloads;
}

// Links the kernels in `bodies` in place of the next kernels.
class FaultInjector final : public Executor {
 public:
  explicit FaultInjector(Executor& pool) : pool_(pool) {}

  size_t Width() const override { return 1; }

  Result<TaskOutput> Run(std::string_view request, const std::stop_token& stop) override {
    Request link = Ok(DecodeRequest(request));
    if (!bodies.empty()) {
      LinkInput input = Ok(DecodeLinkInput(link.input));
      input.kernels = {Compile(bodies.front())};
      link.input = Encode(input);
      bodies.erase(bodies.begin());
    }
    return pool_.Run(Encode(link), stop);
  }

  std::vector<std::string> bodies;

 private:
  KernelObject Compile(const std::string& body) {
    const Request request{{TaskStage::kCodegen},
                          "kernel(f32 x[4096]) (f32 y[4096]) {" + body + "}",
                          std::string(kTarget.name)};
    return Ok(DecodeKernelObject(Ok(pool_.Run(Encode(request), {})).bytes));
  }

  Executor& pool_;
};

class Tuner : public testing::Test {
 protected:
  Tuner() {
    tools_.on_trial = [&](const Trial& trial) { trials_.push_back(MessageOf(trial.speed)); };
  }

  void RunRound(size_t count) {
    const RoundResult result = Ok(measurer_.Run(Ok(tuner_.Propose(count)), {}));
    // A busy machine may lose the round to noise, and then it is run again.
    if (result.is_noisy) return Repeat(count);
    EXPECT_EQ(result.problem, "");
    Ok(tuner_.Learn(result));
  }

  void Inject(std::vector<std::string> bodies) { linker_.bodies = injected_ = std::move(bodies); }

  ProcessPool pool_{"tools/task/granary-task", 2};
  Scheduler scheduler_{{.pool = &pool_}};
  FaultInjector linker_{pool_};
  Runner runner_{"tools/measure/granary-measure"};
  LocalMeasurer measurer_{{scheduler_, linker_}, runner_, Seconds(3)};
  std::unique_ptr<CostModel> model_ = MakeRandomModel(1);
  TuningTools tools_{measurer_, "a processor", *model_, InAWhile()};
  TunableKernel kernel_ = WorkloadsOf(kNegation).kernels.begin()->second;
  KernelTuner tuner_{{}, kernel_, tools_};
  std::vector<std::string> trials_;

 private:
  void Repeat(size_t count) {
    linker_.bodies = injected_;
    RunRound(count);
  }

  std::vector<std::string> injected_;
};

// The first kernel that a round links is the rule's.
TEST_F(Tuner, DropsCandidatesThatCrashHangOrAreWrongAndGoesOn) {
  Inject({"for i < 4096 { y[i] = neg(x[i]) }", "for i < 4096 { y[i * 1000000000000] = x[i] }",
          "for i < 1000000000000000 { y[0] = y[0] * x[floor_mod(i, 4096)] + x[1] }",
          "for i < 4095 { y[i] = neg(x[i]) }"});
  RunRound(4);
  EXPECT_THAT(trials_, ElementsAre(HasSubstr("killed by signal"), HasSubstr("did not end within"),
                                   HasSubstr("its output is wrong"), "(no error)"));
}

// Its stand-in for the rule does all the work two hundred times.
TEST_F(Tuner, RecordsACandidateThatWins) {
  Inject({"for again < 200 { for i < 4096 { y[i] = neg(x[floor_mod(i + again * 4096, 4096)]) } }"});
  RunRound(2);
  EXPECT_FALSE(tuner_.record().choices.empty());
  EXPECT_GT(tuner_.record().speedup, 1);
  EXPECT_EQ(tuner_.record().threads, 2);
  EXPECT_EQ(tuner_.record().processor, "a processor");
}

// The result's bytes times the variables come to 2^42.
TEST_F(Tuner, MeasuresAKernelWithLargeVariables) {
  const Workloads workloads = WorkloadsOf("%x = parameter {dtype=f32, shape=[n, m]}  %y = neg %x",
                                          {{"n", 1024}, {"m", 1024}});
  const RoundResult result =
      Ok(measurer_.Run({.kernel = workloads.kernels.begin()->second, .limit = Seconds(60)}, {}));
  EXPECT_TRUE(result.problem.empty() || result.is_noisy) << result.problem;
}

TEST_F(Tuner, MeasuresNothingAfterTheDeadline) {
  tools_.deadline = std::chrono::steady_clock::now();
  EXPECT_THAT(Ok(measurer_.Run(Ok(tuner_.Propose(2)), {})).speeds, testing::IsEmpty());
}

TEST_F(Tuner, ARoundReachesAWorkerWhole) {
  const std::string request = Encode(Ok(tuner_.Propose(3)), "a processor");
  EXPECT_TRUE(IsRound(request));
  const Round round = Ok(DecodeRound(request, "a processor"));
  EXPECT_EQ(round.candidates.size(), 3);
  EXPECT_EQ(round.kernel.workload.uses, kernel_.workload.uses);
  EXPECT_EQ(Encode(round, "a processor"), request);
  EXPECT_THAT(MessageOf(DecodeRound(request, "another")), HasSubstr("measures 'another', and not"));
}

TEST_F(Tuner, AWorkerRefusesAMalformedRound) {
  const Request whole = Ok(DecodeRequest(Encode(Ok(tuner_.Propose(1)), "p")));
  const auto fields = nlohmann::json::parse(whole.input);
  for (const auto& [name, value] : fields.items()) {
    for (const nlohmann::json& wrong : {nlohmann::json(), nlohmann::json::array({"text"})}) {
      nlohmann::json changed = fields;
      changed[name] = wrong;
      Request request = whole;
      request.input = changed.dump();
      EXPECT_FALSE(DecodeRound(Encode(request), "p")) << name << " = " << wrong;
    }
  }
}

TEST_F(Tuner, AClientRefusesAnAnswerToAnotherRound) {
  const Round round = Ok(tuner_.Propose(1));
  const auto decode = [&](const RoundResult& result) {
    return DecodeRoundResult(Encode(result), round);
  };
  EXPECT_EQ(Ok(decode({.rule_seconds = 1, .speeds = {2.0}, .winner = 0})).winner, 0);
  EXPECT_FALSE(decode({.rule_seconds = 1, .speeds = {2.0}, .winner = 1}));
  EXPECT_FALSE(decode({.rule_seconds = 1, .speeds = {2.0, 2.0}}));
  EXPECT_FALSE(decode({.speeds = {2.0}}));
}

// Loses every other round in the given way, and finds the first candidate of the rest the best.
class FlakyMeasurer final : public Measurer {
 public:
  explicit FlakyMeasurer(RoundResult loss) : loss_(std::move(loss)) {}

  size_t Width() const override { return 3; }

  Result<RoundResult> Run(const Round& round, const std::stop_token& /*stop*/) override {
    if (rounds_++ % 2 == 0) return loss_;
    RoundResult result{.rule_seconds = 1, .length = Seconds(0.1)};
    result.speeds.assign(round.candidates.size(), 2.0);
    if (!round.candidates.empty()) result.winner = 0;
    return result;
  }

 private:
  RoundResult loss_;
  std::atomic<int> rounds_ = 0;
};

TEST(Tune, ALostRoundCostsOnlyItself) {
  for (const bool is_noisy : {false, true}) {
    FlakyMeasurer measurer({.problem = "it died", .is_noisy = is_noisy});
    const std::unique_ptr<CostModel> model = MakeRandomModel(1);
    TuningTools tools{measurer, "a processor", *model, InAWhile()};
    std::vector<std::string> warnings;
    const TuningPlan plan{.records = NewTestFolder() / "records",
                          .trials = 2,
                          .warn = [&](std::string_view text) { warnings.emplace_back(text); },
                          .on_round = [](const TuningProgress&, const KernelTuner*) {}};
    EXPECT_EQ(Ok(Tune(WorkloadsOf(kNegation), plan, tools)).trials, 2);
    EXPECT_EQ(Ok(ReadRecords(plan.records)).begin()->second.speedup, 2);
    EXPECT_EQ(warnings.size(), is_noisy ? 0 : 1);
  }
}

TEST(Workloads, CountCallsAtTheGivenSizes) {
  const Workloads workloads = WorkloadsOf(R"(%x = parameter {dtype=f32, shape=[n, 8]}
    %h = softmax %x {axis=1}  %y = softmax %h {axis=1})",
                                          {{"n", 5}});
  ASSERT_EQ(workloads.kernels.size(), 1);
  const KernelUse::Argument tensor{DType::kF32, {5, 8}};
  EXPECT_THAT(workloads.kernels.begin()->second.workload.uses,
              ElementsAre(KernelUse{{5}, {tensor}, tensor, 2}));
}

}  // namespace
}  // namespace granary
