// Past each limit of docs/limits.md, the refusal is clear, under a cap on memory and processor
// time.

#include "support/file.h"
#include "tests/release/long_run.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"

namespace granary {
namespace {

using testing::HasSubstr;

// Anonymous memory, in KiB, and seconds of the processor.
constexpr std::string_view kCaps = "ulimit -d 500000 -t 20";

// A field of protobuf's wire format that holds a message.
std::string WireField(int number, std::string_view payload) {
  std::string field(1, static_cast<char>(number << 3 | 2));
  size_t size = payload.size();
  for (; size >= 0x80; size >>= 7) field += static_cast<char>(size | 0x80);
  return field + static_cast<char>(size) + std::string(payload);
}

class LimitsTest : public EndToEndTest {
 protected:
  Ended CompileCapped(std::string_view name, std::string_view contents) const {
    Ok(WriteFile(folder_ / name, contents));
    return Shell(Format("{}; granary compile {} -o out --jobs 2", kCaps, name));
  }

  static void ExpectRefused(const Ended& ended, std::string_view cause) {
    EXPECT_EQ(ended.status, 1);
    EXPECT_THAT(ended.err, testing::MatchesRegex("granary: error: [^\n]*\n"));
    EXPECT_THAT(ended.err, HasSubstr(cause));
  }

  void ExpectGraphRefused(std::string_view graph, std::string_view cause) const {
    ExpectRefused(CompileCapped("net.onnxtxt", ModelOf(graph)), cause);
  }
};

TEST_F(LimitsTest, Nodes) {
  constexpr int kGraph = 7, kOpset = 8, kNode = 1;
  const std::string graph = WireField(kGraph, Repeat(WireField(kNode, ""), 20'000'000));
  ExpectRefused(CompileCapped("net.onnx", graph + WireField(kOpset, "\x10\x12")), "524288");
}

TEST_F(LimitsTest, NodesThatFunctionsExpandTo) {
  constexpr std::string_view kOpsets = R"(opset_import: ["" : 18, "local" : 1])";
  std::string text = Format("<{}> net (float[2] x) => (float[2] y) {{ y = local.F0(x) }}", kOpsets);
  for (int level = 0; level <= 40; ++level) {
    const std::string callee = level < 40 ? Format("local.F{}", level + 1) : "Identity";
    text += Format(R"( <domain: "local", {0}> F{1} (a) => (c) {{ b = {2}(a) c = {2}(b) }})",
                   kOpsets, level, callee);
  }
  ExpectRefused(CompileCapped("net.onnxtxt", text), "more than 524288 nodes");
}

TEST_F(LimitsTest, Rank) {
  ExpectGraphRefused(Format("net (float[1{}] x) => (y) {{ y = Neg(x) }}", Repeat(", 1", 16)), "16");
  ExpectGraphRefused(R"(net (float[1] x) => (y) <int64[1] rank = {1000000000000}> {
                          shape = ConstantOfShape <value = int64[1] {1}> (rank)
                          y = Reshape(x, shape) })",
                     "Reshape");
}

TEST_F(LimitsTest, Elements) {
  ExpectGraphRefused("net (float[1048576, 1048577] x) => (y) { y = Neg(x) }", "1099511627776");
  ExpectGraphRefused("net (float[2000000, 1] a, float[1, 2000000] b) => (y) { y = Add(a, b) }",
                     "1099511627776");
}

TEST_F(LimitsTest, Nesting) {
  const auto nested = [](int depth) {
    std::string body = "y0 = Neg(x)";
    for (int level = 1; level <= depth; ++level) {
      body = Format(
          "y{0} = If(c) <then_branch = t () => (y{1}) {{ {2} }}, "
          "else_branch = e () => (z) {{ z = Abs(x) }}>",
          level, level - 1, body);
    }
    return Format("net (bool c, float[2] x) => (y{}) {{ {} }}", depth, body);
  };
  EXPECT_EQ(CompileCapped("net.onnxtxt", ModelOf(nested(32))).err, "");
  ExpectGraphRefused(nested(33), "more than 32 deep");
  ExpectGraphRefused(Repeat("(", 1'000'000), "more than 100 deep");
}

TEST_F(LimitsTest, FoldedConstants) {
  constexpr std::string_view kHuge = R"(<int64[1] count = {100000000000}> {
      ones = ConstantOfShape <value = int64[1] {1}> (count)
      sum = ReduceMax(ones))";
  ExpectGraphRefused(Format("net (float[1] x) => (y) {} y = Unsqueeze(x, sum) }}", kHuge),
                     "Unsqueeze");
  // What decides no rank is left for run time, however large.
  const std::string data = Format("net (int64[1] x) => (y) {} y = Add(x, sum) }}", kHuge);
  EXPECT_EQ(CompileCapped("net.onnxtxt", ModelOf(data)).err, "");
}

TEST_F(LimitsTest, RunningOutOfMemoryIsAnError) {
  ExpectRefused(Shell(Format(R"(yes '# a comment' | head -c 150M >net.onnxtxt || true
                                ulimit -d 100000; granary compile net.onnxtxt -o out)")),
                "out of memory");
}

TEST_F(LimitsTest, WeightsAreNeverHeldInMemory) {
  // One is packed in panels, and is larger than the cap by itself.
  const int64_t depth = QuickOrLong(1'200, 5'000);
  constexpr int64_t kColumns = 131'072;
  const int64_t bytes = depth * kColumns * 4;
  const int64_t table_bytes = QuickOrLong(1, 5'300) * kColumns * 4;
  Succeed(Format("truncate -s {} weights.bin", bytes + table_bytes));
  const Ended ended =
      CompileCapped("net.onnxtxt", ModelOf(Format(
                                       R"(net (float[1, {0}] x, int64[1] at) => (y) <
           float[{0}, {1}] dense = ["location": "weights.bin"],
           float[{2}, {1}] table = ["location": "weights.bin", "offset": "{3}"]> {{
         product = MatMul(x, dense)
         row = Gather(table, at)
         y = Add(product, row) }})",
                                       depth, kColumns, table_bytes / kColumns / 4, bytes)));
  EXPECT_EQ(ended.err, "");
  EXPECT_GT(std::filesystem::file_size(folder_ / "out/net.weights"), bytes + table_bytes);
  Succeed("rm -r out");
}

}  // namespace
}  // namespace granary
