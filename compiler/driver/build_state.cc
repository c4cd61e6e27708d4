#include "compiler/driver/build_state.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/onnx/file/model.h"
#include "support/fields.h"
#include "support/file.h"
#include "support/output_guard.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStateFolder = ".granary";

std::string EncodeTexts(const std::vector<std::string>& texts) {
  return EncodeFields({texts.begin(), texts.end()});
}

}  // namespace

// The program's bytes count instead of its stamp, because each container has its own copy.
Result<Digest> DigestOfCompiler(const TuningRecords* records) {
  const Digest program = Sha256(GRANARY_TRY(MapFile("/proc/self/exe")).view);
  return Sha256(EncodeFields({program.Hex(), records != nullptr ? Print(*records) : ""}));
}

Digest RecipeOf(const ModelSource& source, const ModelOutput& output, const Digest& compiler) {
  // These name every field, so that a new one cannot be forgotten here.
  const auto& [path, dims, bound, target, build_id, externs, variants, declared, ports] = source;
  const auto& [state, last_position] = ports;
  const auto& [precision, records, warn] = variants;
  const auto& [name, folder, embeds_weights] = output;

  std::vector<std::string> facts{
      compiler.Hex(),
      build_id,
      std::string(target.name),
      name,
      path.filename(),
      Format("{} {}", int{std::to_underlying(precision)}, embeds_weights)};
  for (const auto& [dim, extent] : dims)
    facts.push_back(EncodeFields({"dim", dim, std::to_string(extent)}));
  for (const auto& [input, value] : bound) {
    facts.push_back(EncodeFields({"bind", input, Name(value.dtype), Join(value.shape, ","),
                                  Sha256(value.bytes.view).Hex()}));
  }
  for (const auto& [op, symbol] : externs) facts.push_back(EncodeFields({"extern", op, symbol}));
  for (const auto& [inputs, outputs] : state)
    facts.push_back(EncodeFields({"state", inputs, outputs}));
  for (const std::string& each : last_position) facts.push_back(EncodeFields({"last", each}));
  for (const fs::path& data : declared.paths)
    facts.push_back(EncodeFields({"data", data.native()}));
  return Sha256(EncodeTexts(facts));
}

std::optional<StampedInputs> StampInputs(const fs::path& model, const DeclaredData& declared) {
  const auto read = onnx_import::ReadModel(model, declared);
  if (!read) return std::nullopt;
  std::vector<fs::path> paths = read->files.Paths();
  std::optional<FileStamps> stamps = StampFiles(paths);
  if (!stamps) return std::nullopt;
  return StampedInputs{std::move(paths), *std::move(stamps)};
}

BuildState::BuildState(const fs::path& batch_folder, fs::path model, ModelOutput output)
    : model_(std::move(model)),
      output_(std::move(output)),
      path_(batch_folder / kStateFolder /
            Sha256(output_.folder.lexically_relative(batch_folder).native()).Hex()) {}

bool BuildState::IsUnchanged(const Digest& recipe) const {
  const Result<SharedBytes> saved = MapFile(path_);
  if (!saved) return false;
  const auto fields = DecodeFields(saved->view);
  if (!fields) return false;
  std::vector<fs::path> paths;
  for (const std::string_view name : *fields | std::views::drop(1))
    paths.push_back(model_.parent_path() / name);
  const std::optional<FileStamps> inputs = StampFiles(paths);
  std::vector<fs::path> output_paths = output_.Paths();
  std::ranges::sort(output_paths);
  const std::optional<FileStamps> outputs = StampFiles(output_paths);
  if (!inputs || !outputs || saved->view != Encode(recipe, {paths, *inputs}, *outputs))
    return false;
  for (const fs::path& path : paths) NoteInput(path);
  return true;
}

Status BuildState::Save(const Digest& recipe, const StampedInputs& inputs,
                        const FileStamps& outputs) const {
  GRANARY_TRY(MakeFolder(path_.parent_path()));
  return WriteFile(path_, Encode(recipe, inputs, outputs));
}

// The first field is a digest of everything. The others name the inputs from the model's folder, so
// that the batch may be run from anywhere.
std::string BuildState::Encode(const Digest& recipe, const StampedInputs& inputs,
                               const FileStamps& outputs) const {
  std::vector<std::string> fields;
  fields.reserve(inputs.paths.size() + 1);
  for (const fs::path& path : inputs.paths)
    fields.push_back(path.lexically_relative(model_.parent_path()));
  const Digest all =
      Sha256(EncodeFields({recipe.Hex(), EncodeTexts(fields), inputs.stamps.text, outputs.text}));
  fields.insert(fields.begin(), all.Hex());
  return EncodeTexts(fields);
}

}  // namespace granary
