// Files as editors, checkouts and other tools leave them give the clean file's result, or a message
// that names the cause.

#include <array>
#include <bit>
#include <ranges>

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using namespace std::string_view_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

class OrdinaryFilesTest : public EndToEndTest {
 protected:
  void SetUp() override {
    Succeed(
        R"(cp -L --no-preserve=mode "$SOURCE"/tests/release/formats/v1/{net.onnxtxt,records.txt,batch.json} .
               echo 'cache = "elsewhere"' >config.toml; mkdir in)");
    Ok(WriteNpy(folder_ / "in/input_0.npy", Floats({2, 3}, {1, 2, 3, 4, 5, 6})));
  }

  // Reads a model, a manifest, records and a config file.
  static constexpr std::string_view kBatch =
      "rm -rf out elsewhere; granary batch batch.json -o out --records records.txt "
      "--config config.toml; test -d elsewhere";
  static constexpr std::array kTextFiles{"net.onnxtxt", "records.txt", "batch.json", "config.toml"};
};

TEST_F(OrdinaryFilesTest, TextWithOtherLineEndsAMarkAndBlankLines) {
  Succeed(kBatch);
  const Files clean = FilesIn("out/net");
  Succeed(Format("mkdir clean; cp {} clean", Join(kTextFiles, " ")));
  for (const std::string_view edit :
       {R"(sed 's/$/\r/')", R"(tr '\n' '\r')", R"(sed 's/^/\n \n/; $G')",
        R"(sed '1s/^/\xEF\xBB\xBF/')", "head -c -1"}) {
    for (const char* file : kTextFiles) Succeed(Format("{0} <clean/{1} >{1}", edit, file));
    Succeed(kBatch);
    EXPECT_THAT(Differences(clean, FilesIn("out/net")), IsEmpty()) << edit;
  }
}

TEST_F(OrdinaryFilesTest, Utf16AndGitLfsPointersAreNamed) {
  const auto expect_named = [&](std::string_view file, std::string_view command,
                                std::string_view bytes, std::string_view cause) {
    Succeed(Format("cp {} kept", file));
    Ok(WriteFile(folder_ / file, bytes));
    EXPECT_THAT(Shell(command).err, AllOf(HasSubstr(file), HasSubstr(cause)));
    Succeed(Format("mv kept {}", file));
  };
  constexpr std::string_view kPointer = "version https://git-lfs.github.com/spec/v1\nsize 9\n";
  for (const char* file : kTextFiles) {
    expect_named(file, kBatch, "\xFF\xFE{\0}\0"sv, "UTF-16");
    expect_named(file, kBatch, kPointer, "Git LFS pointer");
  }
  Succeed("granary compile net.onnxtxt -o out; touch net.onnx");
  expect_named("net.onnx", "granary compile net.onnx -o out", kPointer, "Git LFS pointer");
  for (const char* file : {"in/input_0.npy", "out/net.weights"})
    expect_named(file, "granary run out --inputs in --outputs new", kPointer, "Git LFS pointer");
}

TEST_F(OrdinaryFilesTest, PathsWithSpacesAccentsAndCapitals) {
  WriteModel(ModelOf("net (float[2, 3] x, float[3] w_) => (float[2, 3] y) { y = Mul(x, w_) }"));
  Compile();
  Succeed(R"(granary run out --inputs in --outputs clean
             here='Mes modèles/模型 (2)'; mkdir -p "$here/"{bin,libexec/granary}
             cp "$SOURCE/tools/bin/granary" "$here/bin"
             ln -s "$SOURCE"/tools/libexec/granary/* "$here/libexec/granary"
             cp net.onnx "$here/Réseau 1.ONNX"; cp -r in "$here/en trée"; cp in/input_0.npy X.NPY
             "$here/bin/granary" compile "$here/Réseau 1.ONNX" -o "$here/sor tie" --cache "$here/ç a"
             granary run "$here/sor tie" --inputs "$here/en trée" --outputs "$here/résultats"
             cmp clean/output_0.npy "$here/résultats/output_0.npy"
             granary batch "$here" -o all --bind x=X.NPY --cache "$here/ç a"
             granary run 'all/Réseau 1' --inputs tmp --outputs bound)");
}

TEST_F(OrdinaryFilesTest, NpyInFortranOrderAndBigEndian) {
  constexpr std::string_view kHeader = "{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3)}\n";
  std::string bytes = Format("{}{:c}{:c}{}", "\x93NUMPY\1\0"sv, kHeader.size(), 0, kHeader);
  for (const float value : {1, 4, 2, 5, 3, 6})
    bytes.append_range(std::views::reverse(std::bit_cast<std::array<char, 4>>(value)));
  Succeed("mkdir odd");
  Ok(WriteFile(folder_ / "odd/input_0.npy", bytes));
  Succeed(R"(granary compile net.onnxtxt -o out
             granary run out --inputs in --outputs clean; granary run out --inputs odd --outputs new
             cmp {clean,new}/output_0.npy)");
}

TEST_F(OrdinaryFilesTest, TensorsInTypedFields) {
  // ONNX's text parser puts the elements that it is given in the typed fields.
  for (const auto& [type, raw] : {std::pair{"float", "\0\0\x80\x3F\0\0\0\x40"sv},
                                  {"double", "\0\0\0\0\0\0\xF0\x3F\0\0\0\0\0\0\0\x40"sv},
                                  {"int8", "\1\2"sv},
                                  {"uint16", "\1\0\2\0"sv},
                                  {"int32", "\1\0\0\0\2\0\0\0"sv},
                                  {"uint32", "\1\0\0\0\2\0\0\0"sv},
                                  {"int64", "\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0"sv}}) {
    Ok(WriteFile(folder_ / "raw.bin", raw));
    for (const auto& [name, elements] :
         {std::pair{"typed", "{1, 2}"}, {"raw", R"(["location": "raw.bin"])"}}) {
      Ok(WriteFile(folder_ / "net.onnxtxt",
                   ModelOf(Format("net ({0}[2] x) => (y) <{0}[2] w = {1}> {{ y = Add(x, w) }}",
                                  type, elements))));
      Succeed(Format("granary compile net.onnxtxt -o {}", name));
    }
    EXPECT_THAT(Differences(FilesIn("typed"), FilesIn("raw")), IsEmpty()) << type;
  }
}

}  // namespace
}  // namespace granary
