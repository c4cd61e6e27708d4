// Gives tests a model with two kernels, and short runs of `granary tune`. Which candidate wins
// depends on the machine, so the tests make records of the candidates in the log.
#pragma once

#include <nlohmann/json.hpp>

#include "compiler/schedule/space/records.h"
#include "tests/cuda/fixture.h"
#include "tests/support/models.h"
#include "tests/support/random_graph.h"
#include "tools/model_io/compare.h"

namespace granary {

inline const std::string kDense = ModelOf(R"(
  net (float[rows, 24] x, float[24, 80] w_hidden, float[80, 40] w_head) => (float[rows, 40] y) {
    [hidden] product = MatMul(x, w_hidden)
    features = Relu(product)
    [head] y = MatMul(features, w_head)
  })");

class Tuning : public CudaTest {
 protected:
  Tuning() { WriteModel(kDense); }

  static std::string Command(std::string_view flags) {
    return Format("granary tune --records records --log log --trials 2 {}", flags);
  }

  std::string Tune(std::string_view flags = "net.onnx --at rows=9") const {
    const Ended ended = OnGpu(Command(flags));
    EXPECT_EQ(ended.status, 0) << ended.err;
    EXPECT_THAT(ended.err, testing::Not(testing::HasSubstr("warning")));
    return ended.out;
  }

  std::string ErrorOf(std::string_view flags, int status = 1) const {
    const Ended ended = Shell(Command(flags));
    EXPECT_EQ(ended.status, status);
    return ended.err;
  }

  // As if each kernel's last candidate had won.
  TuningRecords LastCandidates() const {
    TuningRecords records = Ok(ReadRecords(folder_ / "records"));
    std::istringstream log(Succeed("cat log"));
    for (std::string line; std::getline(log, line);) {
      const auto trial = nlohmann::json::parse(line);
      for (auto& [key, record] : records) {
        if (key.hash == trial.at("kernel").get<std::string>()) record.choices = trial.at("choices");
      }
    }
    return records;
  }

  void WriteRecords(const TuningRecords& records) const {
    Ok(WriteFile(folder_ / "records", Print(records)));
  }

  // The model in out/, beside the untuned one for the CPU.
  void ExpectRightAt(const std::vector<int64_t>& shape) {
    WriteInputs({RandomFloats(shape, random_)});
    Succeed("granary compile net.onnx -o plain && granary run plain --inputs in --outputs got");
    const TensorData expected = Output();
    EXPECT_EQ(Run().err, "");
    EXPECT_EQ(MessageOf(Compare(Output(), expected, 1e-5)), "(no error)");
  }

  std::mt19937 random_{1};
};

}  // namespace granary
