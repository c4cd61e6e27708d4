#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/onnx/file/tensor_file.h"
#include "compiler/onnx/import.h"
#include "support/file.h"
#include "support/testing.h"
#include "tests/support/test_model.h"

namespace granary {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kNetwork = R"(
  <ir_version: 8, opset_import: ["" : 18]>
  g (float[1,2,6,6] x, float[4,1,3,3] w_filter, float[4,3] w_dense) => (float[1,3] y)
    <int64[2] shape = {0, -1}, int64[2] axes = {2, 3}, int64[2] zeros = {0, 0}> {
    [conv] a = Conv<pads=[1,1,1,1], strides=[1,1], group=2>(x, w_filter)
    b = AveragePool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(a)
    c = Slice(b, zeros, axes, axes)
    d = ReduceMean(c, axes)
    e = Reshape(d, shape)
    f = Gemm(e, w_dense)
    y = Softmax<axis=1>(f)
  })";

fs::path NetworkFile(const TestModelOptions& options = {}) {
  const fs::path path = NewTestFolder() / "model.onnx";
  Ok(WriteTestModel(path, kNetwork, options));
  return path;
}

// Of the network's two trained weights.
std::vector<SharedBytes> Weights(const fs::path& path) {
  std::vector<SharedBytes> weights;
  for (const Node& node : Ok(ImportOnnx(path)).function.nodes) {
    if (node.origin.starts_with("w_")) weights.push_back(node.data.bytes);
  }
  return weights;
}

std::string RefusalOf(std::string_view name, std::string_view contents) {
  const fs::path path = NewTestFolder() / name;
  Ok(WriteFile(path, contents));
  const std::string message = MessageOf(ImportOnnx(path));
  EXPECT_THAT(message, StartsWith(path.string()));
  return message;
}

TEST(ModelFile, WeightsAreSlicesOfOneMapping) {
  const auto inside = Weights(NetworkFile());
  const auto outside = Weights(NetworkFile({.external_data = true}));
  ASSERT_EQ(inside.size(), 2);
  ASSERT_EQ(outside.size(), 2);
  EXPECT_EQ(inside[0].owner, inside[1].owner);
  EXPECT_EQ(outside[0].owner, outside[1].owner);
  EXPECT_EQ(inside[1].view, outside[1].view);
  EXPECT_NE(inside[1].view, Weights(NetworkFile({.seed = 2}))[1].view);
}

TEST(ModelFile, SaysWhatIsWrongWithIt) {
  EXPECT_THAT(MessageOf(ImportOnnx("absent.onnx")), HasSubstr("absent.onnx: No such file"));
  EXPECT_THAT(MessageOf(ImportOnnx(NewTestFolder())), HasSubstr("not a regular file"));
  EXPECT_THAT(RefusalOf("a.onnx", ""), HasSubstr("the file is empty"));
  EXPECT_THAT(RefusalOf("a.onnx", "<html></html>"), HasSubstr("cannot read it as an ONNX model"));
  EXPECT_THAT(RefusalOf("a.onnx", "version https://git-lfs.github.com/spec/v1\n"),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(RefusalOf("a.onnxtxt", "g (float x) =>\n oops"), HasSubstr("line: 2"));
  EXPECT_THAT(RefusalOf("a.onnxtxt", "<ir_version: 99999999999999999999>"), HasSubstr("number"));
  EXPECT_THAT(RefusalOf("a.onnxtxt", std::string(1000, '(')), HasSubstr("nest"));
}

TEST(ModelFile, EveryTruncationIsRefused) {
  const SharedBytes whole = Ok(MapFile(NetworkFile()));
  const fs::path path = NewTestFolder() / "cut.onnx";
  for (size_t size = 0; size < whole.view.size(); ++size) {
    Ok(WriteFile(path, whole.view.substr(0, size)));
    EXPECT_THAT(MessageOf(ImportOnnx(path)), StartsWith(path.string())) << size;
  }
  EXPECT_THAT(RefusalOf("a.onnx", whole.view.substr(0, 300)), HasSubstr("truncated"));
}

TEST(ModelFile, DamageGivesAMessageOrAValidGraph) {
  const SharedBytes whole = Ok(MapFile(NetworkFile()));
  const fs::path path = NewTestFolder() / "damaged.onnx";
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes(whole.view);
    for (int count = 0; count <= trial % 3; ++count) {
      bytes[random() % bytes.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 8 : 256));
    }
    Ok(WriteFile(path, bytes));
    if (const Result<ImportedModel> model = ImportOnnx(path)) {
      Ok(Verify(model->function));
    } else {
      EXPECT_THAT(model.error().message, StartsWith(path.string()));
    }
  }
}

// Lays out a model and its data under a new folder, and imports m/model.onnx.
class LinkedData : public testing::Test {
 protected:
  using Links = std::vector<std::pair<fs::path, fs::path>>;

  void LayOut(const fs::path& model, const fs::path& data, const Links& links) {
    root_ = NewTestFolder();
    const fs::path original = NetworkFile({.external_data = true});
    fs::rename(original, Place(model));
    fs::rename(original.string() + ".data", Place(data));
    for (const auto& [link, target] : links) fs::create_symlink(target, Place(link));
  }

  fs::path Place(const fs::path& path) const {
    Ok(MakeFolder((root_ / path).parent_path()));
    return root_ / path;
  }

  std::string Import(const DeclaredData& declared = {}, const char* model = "m/model.onnx") const {
    return MessageOf(ImportOnnx(root_ / model, {}, {}, {}, declared));
  }

  static constexpr std::string_view kFine = "(no error)";
  static constexpr std::string_view kOutside = "outside the model's folder";
  fs::path root_;
};

TEST_F(LinkedData, IsFollowedIntoTheFolderAsGivenOrAsResolved) {
  LayOut("far/a", "m/deep/b", {{"m/model.onnx", "../far/a"}, {"m/model.onnx.data", "deep/b"}});
  EXPECT_EQ(Import(), kFine);
  LayOut("far/a", "far/b", {{"m/model.onnx", "../far/a"}, {"m/model.onnx.data", "../far/b"}});
  EXPECT_EQ(Import(), kFine);
  LayOut("far/model.onnx", "far/model.onnx.data", {{"m", "far"}});
  EXPECT_EQ(Import(), kFine);
}

TEST_F(LinkedData, IsFollowedNowhereElseUnlessDeclared) {
  for (const Links& links : {Links{{"m/model.onnx.data", "../m2/b"}},
                             Links{{"m/model.onnx.data", "hop"}, {"m/hop", "../m2/b"}},
                             Links{{"m/model.onnx.data", "up/m2/b"}, {"m/up", ".."}}}) {
    LayOut("m/model.onnx", "m2/b", links);
    EXPECT_THAT(Import(), HasSubstr(kOutside));
    EXPECT_THAT(Import({{root_ / "m2/absent", root_ / "m"}}), HasSubstr(kOutside));
    for (const char* declared : {"m2/b", "m2", "m/model.onnx.data"})
      EXPECT_EQ(Import({{root_ / declared}}), kFine);
  }
}

TEST_F(LinkedData, IsFollowedInHuggingFacesCache) {
  const char* model = "repo/snapshots/rev/onnx/model.onnx";
  const Links links{{model, "../../../blobs/a"}, {Format("{}.data", model), "../../../blobs/b"}};
  LayOut("repo/blobs/a", "repo/blobs/b", links);
  EXPECT_EQ(Import({}, model), kFine);

  // Either file, or both, may be in the store that repositories share.
  const auto share = [&](const fs::path& blob, const fs::path& shared) {
    fs::rename(root_ / blob, Place(shared));
    fs::create_symlink("../.." / shared, root_ / blob);
  };
  share("repo/blobs/a", "blobs/01/01a");
  EXPECT_THAT(Import({}, model), HasSubstr(kOutside));
  Ok(WriteFile(root_ / "blobs/.huggingface-shared-blobs", "1\n"));
  EXPECT_EQ(Import({}, model), kFine);
  share("repo/blobs/b", "blobs/02/02b");
  EXPECT_EQ(Import({}, model), kFine);
  fs::rename(root_ / "blobs/01/01a", root_ / "repo/blobs/a");
  EXPECT_EQ(Import({}, model), kFine);
  share("blobs/02/02b", "other/private/b");
  EXPECT_THAT(Import({}, model), HasSubstr(kOutside));
}

TEST_F(LinkedData, MustBeDeclaredByItsOwnNameForBazel) {
  LayOut("src/a", "bin/b", {{"m/model.onnx", "../src/a"}, {"m/model.onnx.data", "../bin/b"}});
  EXPECT_EQ(Import({{root_ / "./m/model.onnx.data"}, /*is_for_bazel=*/true}), kFine);
  EXPECT_THAT(Import({{root_ / "bin/b"}, /*is_for_bazel=*/true}), HasSubstr("`data` attribute"));
}

TEST(ExternalData, NamesTheNodeWhoseDataIsMissingOrShort) {
  const fs::path model = NetworkFile({.external_data = true});
  fs::resize_file(model.string() + ".data", 10);
  EXPECT_THAT(MessageOf(ImportOnnx(model)), HasSubstr("model.onnx.data is truncated"));
  fs::remove(model.string() + ".data");
  EXPECT_THAT(MessageOf(ImportOnnx(model)),
              AllOf(HasSubstr("node 'conv' (Conv): initializer 'w_filter'"),
                    HasSubstr("model.onnx.data: No such file")));
}

TEST(ExternalData, ChecksLocationOffsetAndLength) {
  const fs::path folder = NewTestFolder();
  Ok(WriteFile(folder / "w.bin", "12345678"));
  const auto read = [&](std::string_view entries) {
    Ok(WriteFile(
        folder / "a.onnxtxt",
        Format(R"(<opset_import: ["" : 18]> g () => (w) <float[1] w = [{}]> {{}})", entries)));
    const Result<ImportedModel> model = ImportOnnx(folder / "a.onnxtxt");
    return model ? std::string(model->function[0].data.bytes.view) : model.error().message;
  };
  EXPECT_EQ(read(R"("location": "./w.bin", "offset": "3")"), "4567");
  EXPECT_THAT(read(Format(R"("location": "{}/w.bin")", folder.string())), HasSubstr("relative"));
  EXPECT_THAT(read(Format(R"("location": "../{}/w.bin")", folder.filename().string())),
              HasSubstr("without '..'"));
  EXPECT_THAT(read(R"("location": "w.bin", "offset": "-1")"), HasSubstr("not a number of bytes"));
  EXPECT_THAT(read(R"("location": "w.bin", "offset": "18446744073709551615")"),
              HasSubstr("truncated"));
  EXPECT_THAT(read(R"("location": "w.bin", "length": "8")"), HasSubstr("its shape needs 4"));
  EXPECT_THAT(read(R"("offset": "0")"), HasSubstr("no location"));
}

TEST(TensorFile, RoundTrips) {
  const fs::path path = NewTestFolder() / "input_0.pb";
  for (const TensorData& tensor : {TensorData::Of<float>(DType::kF32, {2, 1}, {1.5F, -2}),
                                   TensorData::Of<int64_t>(DType::kI64, {}, {-7}),
                                   TensorData::Of<char>(DType::kBool, {0, 3}, {})}) {
    Ok(WriteTensorFile(path, tensor, "x"));
    const TensorData read = Ok(ReadTensorFile(path));
    EXPECT_EQ(read.dtype, tensor.dtype);
    EXPECT_EQ(read.shape, tensor.shape);
    EXPECT_EQ(read.bytes.view, tensor.bytes.view);
  }
}

TEST(TensorFile, ReadsPackedFloatsAndChecksTheirCount) {
  const fs::path path = NewTestFolder() / "input_0.pb";
  const std::string two_floats = "\x08\x02\x10\x01"s;  // dims: 2, data_type: FLOAT
  Ok(WriteFile(path, two_floats + "\x22\x08ghijklmn"));
  EXPECT_EQ(Ok(ReadTensorFile(path)).bytes.view, "ghijklmn");
  Ok(WriteFile(path, two_floats + "\x22\x04ghij\x22\x04klmn"));
  EXPECT_EQ(Ok(ReadTensorFile(path)).bytes.view, "ghijklmn");
  Ok(WriteFile(path, two_floats + "\x22\x04ghij"));
  EXPECT_THAT(MessageOf(ReadTensorFile(path)), HasSubstr("it holds 4 bytes, but f32[2] needs 8"));
}

}  // namespace
}  // namespace granary
