#include "ir/plan/text.h"

#include <array>
#include <utility>

#include "ir/expr/text.h"
#include "ir/text/token_reader.h"
#include "support/enum_table.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Space = Plan::Space;

constexpr auto kActions = MakeEnumTable<EnumName<Action>>({
    {Action::kCall, "call"},
    {Action::kRequire, "require"},
    {Action::kBind, "bind"},
    {Action::kReserve, "reserve"},
    {Action::kGrow, "grow"},
    {Action::kCopy, "copy"},
    {Action::kIf, "if"},
    {Action::kScan, "scan"},
    {Action::kWhile, "while"},
    {Action::kExtern, "call_extern"},
    {Action::kAssign, "assign"},
    {Action::kEvaluate, "evaluate"},
    {Action::kReserveScratch, "reserve_scratch"},
    {Action::kLaunch, "launch"},
    {Action::kDraw, "draw"},
    {Action::kView, "view"},
    {Action::kExtend, "extend"},
    {Action::kJournal, "journal"},
    {Action::kPack, "pack"},
});

constexpr auto kSpaces = MakeEnumTable<EnumName<Space>>({
    {Space::kInput, "input"},
    {Space::kOutput, "output"},
    {Space::kArena, "arena"},
    {Space::kWeights, "weights"},
    {Space::kDerived, "derived"},
    {Space::kBlock, "block"},
    {Space::kDeviceArena, "device_arena"},
    {Space::kDeviceBlock, "device_block"},
    {Space::kState, "state"},
    {Space::kNextState, "next_state"},
});

struct SizeField {
  std::string_view name;
  int64_t Plan::* member;
};

// The `memory` line has them in this order.
constexpr auto kSizeFields = std::to_array<SizeField>({
    {"arena_bytes", &Plan::arena_bytes},
    {"weights_bytes", &Plan::weights_bytes},
    {"derived_bytes", &Plan::derived_bytes},
    {"block_count", &Plan::block_count},
    {"device_arena_bytes", &Plan::device_arena_bytes},
    {"device_block_count", &Plan::device_block_count},
});

bool HasCallee(Action action) { return action == Action::kCall || action == Action::kExtern; }

// Whether a position in the space is a number, as opposed to an offset.
bool IsNumbered(Space space) { return IsPort(space) || IsBlock(space) || IsState(space); }

std::string PrintPort(const Plan::Port& port) {
  return Format("{} {}{}", Quote(port.name), Name(port.dtype), Print(port.shape));
}

std::string PrintLocation(const Plan::Location& location) {
  const std::string_view space = kSpaces[location.space].name;
  return IsNumbered(location.space) ? Format("{}[{}]", space, location.position)
                                    : Format("{}+{}", space, location.position);
}

std::string PrintExternArgument(const Plan::Extern::Argument& argument) {
  return Format("{} rank {}", Name(argument.dtype), argument.rank);
}

// Appends to one string, so that a nested step is copied only once.
class PlanPrinter {
 public:
  std::string Run(const Plan& plan) && {
    text_ = "plan {\n";
    AddPorts("input", plan.inputs);
    AddPorts("output", plan.outputs);
    for (const Plan::State& tensor : plan.state) AddState(tensor);
    AddSizes(plan);
    for (const Plan::Extern& call : plan.externs) AddExtern(call);
    AddSection("setup", plan.setup_steps);
    AddSection("run", plan.steps);
    text_ += "}\n";
    return std::move(text_);
  }

 private:
  void AddPorts(std::string_view keyword, const std::vector<Plan::Port>& ports) {
    for (const Plan::Port& port : ports) text_ += Format("  {} {}\n", keyword, PrintPort(port));
  }

  void AddState(const Plan::State& tensor) {
    text_ += Format("  state {} from {} {} {}\n", PrintPort(tensor.current), Print(tensor.initial),
                    tensor.is_cache ? "grows_to" : "becomes", PrintPort(tensor.next));
  }

  void AddSizes(const Plan& plan) {
    std::string sizes;
    for (const auto& [name, member] : kSizeFields) {
      if (plan.*member != 0) sizes += Format(" {}={}", name, plan.*member);
    }
    if (!sizes.empty()) text_ += Format("  memory{}\n", sizes);
  }

  void AddExtern(const Plan::Extern& call) {
    text_ += Format("  extern {} ({}) inputs={}", Quote(call.symbol),
                    Join(call.arguments, ", ", PrintExternArgument), call.input_count);
    if (!call.attribute_names.empty())
      text_ += Format(" attributes=[{}]", Join(call.attribute_names, ", ", Quote));
    text_ += '\n';
  }

  void AddSection(std::string_view keyword, const Plan::Steps& steps) {
    if (steps.empty()) return;
    text_ += Format("  {}", keyword);
    AddBody(steps, 1);
    text_ += '\n';
  }

  // `depth` is that of the line on which the body opens.
  void AddBody(const Plan::Steps& steps, size_t depth) {
    text_ += " {\n";
    for (const Plan::Step& step : steps) AddStep(step, depth + 1);
    text_.append(2 * depth, ' ');
    text_ += '}';
  }

  void AddStep(const Plan::Step& step, size_t depth) {
    text_.append(2 * depth, ' ');
    text_ += kActions[step.action].name;
    if (HasCallee(step.action)) text_ += Format(" {}", step.kernel);
    if (!step.arguments.empty())
      text_ += Format(" ({})", Join(step.arguments, ", ", PrintLocation));
    if (!step.values.empty()) text_ += Format(" {}", Print(step.values));
    if (!step.origin.empty()) text_ += Format(" {}", Quote(step.origin));
    for (size_t i = 0; i < step.bodies.size(); ++i) {
      if (i > 0) text_ += " else";
      AddBody(step.bodies[i], depth);
    }
    text_ += '\n';
  }

  std::string text_;
};

class PlanParser {
 public:
  explicit PlanParser(std::string_view text) : reader_(text) {}

  Result<Plan> Run() {
    Plan plan;
    GRANARY_TRY(reader_.Expect("plan"));
    GRANARY_TRY(reader_.Expect("{"));
    while (reader_.Accept("input")) plan.inputs.push_back(GRANARY_TRY(ReadPort()));
    while (reader_.Accept("output")) plan.outputs.push_back(GRANARY_TRY(ReadPort()));
    while (reader_.Accept("state")) plan.state.push_back(GRANARY_TRY(ReadState()));
    if (reader_.Accept("memory")) GRANARY_TRY(ReadSizes(plan));
    while (reader_.Accept("extern")) plan.externs.push_back(GRANARY_TRY(ReadExtern()));
    if (reader_.Accept("setup")) plan.setup_steps = GRANARY_TRY(ReadBody(0));
    if (reader_.Accept("run")) plan.steps = GRANARY_TRY(ReadBody(0));
    GRANARY_TRY(reader_.Expect("}"));
    GRANARY_TRY(reader_.ExpectEnd());
    return plan;
  }

 private:
  Result<size_t> ReadUnsigned() {
    if (reader_.Peek() == "-") return reader_.Expected("a number that is not negative");
    return static_cast<size_t>(GRANARY_TRY(reader_.Integer()));
  }

  Result<std::vector<Expr>> ReadValues() {
    return reader_.List("[", "]", [&] { return ReadExpr(reader_); });
  }

  Result<Plan::Port> ReadPort() {
    Plan::Port port;
    port.name = GRANARY_TRY(reader_.Quoted());
    port.dtype = GRANARY_TRY(ReadDType(reader_));
    port.shape = GRANARY_TRY(ReadValues());
    return port;
  }

  Result<Plan::State> ReadState() {
    Plan::State tensor;
    tensor.current = GRANARY_TRY(ReadPort());
    GRANARY_TRY(reader_.Expect("from"));
    tensor.initial = GRANARY_TRY(ReadValues());
    tensor.is_cache = reader_.Accept("grows_to");
    if (!tensor.is_cache) GRANARY_TRY(reader_.Expect("becomes"));
    tensor.next = GRANARY_TRY(ReadPort());
    return tensor;
  }

  Status ReadSizes(Plan& plan) {
    for (const auto& [name, member] : kSizeFields) {
      if (!reader_.Accept(name)) continue;
      GRANARY_TRY(reader_.Expect("="));
      plan.*member = GRANARY_TRY(reader_.Integer());
    }
    return {};
  }

  Result<Plan::Extern::Argument> ReadExternArgument() {
    const DType dtype = GRANARY_TRY(ReadDType(reader_));
    GRANARY_TRY(reader_.Expect("rank"));
    return Plan::Extern::Argument{dtype, GRANARY_TRY(reader_.Integer())};
  }

  Result<Plan::Extern> ReadExtern() {
    Plan::Extern call;
    call.symbol = GRANARY_TRY(reader_.Quoted());
    call.arguments = GRANARY_TRY(reader_.List("(", ")", [&] { return ReadExternArgument(); }));
    GRANARY_TRY(reader_.Expect("inputs"));
    GRANARY_TRY(reader_.Expect("="));
    call.input_count = GRANARY_TRY(ReadUnsigned());
    if (reader_.Accept("attributes")) {
      GRANARY_TRY(reader_.Expect("="));
      call.attribute_names = GRANARY_TRY(reader_.List("[", "]", [&] { return reader_.Quoted(); }));
    }
    return call;
  }

  Result<Plan::Location> ReadLocation() {
    const auto named = [](std::string_view name) { return kSpaces.Named(name); };
    const Space space = GRANARY_TRY(reader_.Keyword("a memory space", named));
    GRANARY_TRY(reader_.Expect(IsNumbered(space) ? "[" : "+"));
    const int64_t position = GRANARY_TRY(reader_.Integer());
    if (IsNumbered(space)) GRANARY_TRY(reader_.Expect("]"));
    return Plan::Location{space, position};
  }

  Result<Plan::Steps> ReadBody(int depth) {
    if (depth > TokenReader::kMaxDepth) return reader_.Refuse("the plan is nested too deeply");
    GRANARY_TRY(reader_.Expect("{"));
    Plan::Steps steps;
    while (!reader_.Accept("}")) GRANARY_TRY(ReadStep(depth, steps.emplace_back()));
    return steps;
  }

  Status ReadStep(int depth, Plan::Step& step) {
    const auto named = [](std::string_view name) { return kActions.Named(name); };
    step.action = GRANARY_TRY(reader_.Keyword("a step", named));
    if (HasCallee(step.action)) step.kernel = GRANARY_TRY(ReadUnsigned());
    if (reader_.Peek() == "(")
      step.arguments = GRANARY_TRY(reader_.List("(", ")", [&] { return ReadLocation(); }));
    if (reader_.Peek() == "[") step.values = GRANARY_TRY(ReadValues());
    if (reader_.Peek().starts_with('"')) step.origin = GRANARY_TRY(reader_.Quoted());
    if (reader_.Peek() != "{") return {};
    do {
      step.bodies.push_back(GRANARY_TRY(ReadBody(depth + 1)));
    } while (reader_.Accept("else"));
    return {};
  }

  TokenReader reader_;
};

}  // namespace

std::string Print(const Plan& plan) { return PlanPrinter().Run(plan); }

Result<Plan> ParsePlan(std::string_view text) {
  Plan plan = GRANARY_TRY(PlanParser(text).Run());
  GRANARY_TRY(Verify(plan));
  return plan;
}

}  // namespace granary
