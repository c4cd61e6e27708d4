#include "tools/model_io/npy.h"

#include <random>

#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string File(std::string_view header, std::string_view data, char version = 1) {
  const std::string length =
      static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, 0);
  return Format("\x93NUMPY{}{}{}{}{}", version, '\0', length, header, data);
}

std::string Header(std::string_view descr, std::string_view shape) {
  return Format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", descr, shape);
}

Result<TensorData> Read(std::string_view bytes) {
  const std::filesystem::path path = NewTestFolder() / "x.npy";
  Ok(WriteFile(path, bytes));
  return ReadNpy(path);
}

TEST(NpyTest, WritesNumpysHeader) {
  const std::filesystem::path path = NewTestFolder() / "x.npy";
  Ok(WriteNpy(path, {DType::kI16, {2}, SharedBytes::Own("abcd")}));
  EXPECT_EQ(Ok(MapFile(path)).view, File(Format("{:117}\n", Header("'<i2'", "(2,)")), "abcd"));
  EXPECT_THAT(MessageOf(WriteNpy(path, {.dtype = DType::kBF16})), HasSubstr("no type for bf16"));
  EXPECT_THAT(MessageOf(WriteNpy(path, {.dtype = DType::kI4})), HasSubstr("no type for i4"));
}

TEST(NpyTest, RoundTrips) {
  std::mt19937 random(1);
  const std::filesystem::path path = NewTestFolder() / "x.npy";
  for (int trial = 0; trial < 100; ++trial) {
    TensorData tensor = {.dtype = static_cast<DType>(trial % kDTypes.size())};
    if (tensor.dtype == DType::kBF16 || IsEncoded(tensor.dtype)) continue;
    int64_t size = ByteSize(tensor.dtype);
    while (random() % 3 != 0) size *= tensor.shape.emplace_back(random() % 4);
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % 2);
    tensor.bytes = SharedBytes::Own(bytes);

    Ok(WriteNpy(path, tensor));
    const TensorData read = Ok(ReadNpy(path));
    EXPECT_EQ(read.dtype, tensor.dtype);
    EXPECT_EQ(read.shape, tensor.shape);
    EXPECT_EQ(read.bytes.view, bytes);
  }
}

TEST(NpyTest, ConvertsByteOrderAndFortranOrder) {
  const TensorData tensor =
      Ok(Read(File(R"({"shape":(2,3),"fortran_order":True,"descr":">u2"})", "aAdDbBeEcCfF", 3)));
  EXPECT_EQ(tensor.dtype, DType::kU16);
  EXPECT_THAT(tensor.shape, ElementsAre(2, 3));
  EXPECT_EQ(tensor.bytes.view, "AaBbCcDdEeFf");
}

TEST(NpyTest, SaysWhatIsWrong) {
  const auto read = [](std::string_view descr, std::string_view shape, std::string_view data = "") {
    return MessageOf(Read(File(Header(descr, shape), data)));
  };
  EXPECT_THAT(MessageOf(Read("some other text")), HasSubstr("x.npy: not a .npy file"));
  EXPECT_THAT(MessageOf(Read(File("{}", "", 4))), HasSubstr("version 4"));
  EXPECT_THAT(MessageOf(Read(File("{}", ""))), HasSubstr("malformed"));
  EXPECT_THAT(read("'|O'", "()"), HasSubstr("\"|O\" is not supported"));
  EXPECT_THAT(read("[('a', '<f4')]", "()"), HasSubstr("structured"));
  EXPECT_THAT(read("'<f4'", "(-1,)"), HasSubstr("malformed"));
  EXPECT_THAT(read("'<f4'", "(4294967296, 4294967296)"), HasSubstr("do not make a tensor"));
  EXPECT_THAT(read("'|u1'", "(2,)", "abc"), HasSubstr("3 bytes of data do not make"));
  EXPECT_THAT(read("'|b1'", "()", "\2"), HasSubstr("neither 0 nor 1"));
}

TEST(NpyTest, RefusesEveryTruncation) {
  const std::string file = File(Header("'<f4'", "(1, 1)"), "abcd", 2);
  EXPECT_TRUE(Read(file));
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_FALSE(Read(file.substr(0, size))) << size;
}

}  // namespace
}  // namespace granary
