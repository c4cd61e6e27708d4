#include "compiler/link/link.h"

#include <set>

#include "compiler/link/assemble.h"
#include "compiler/link/check_plan.h"
#include "compiler/link/embedded.h"
#include "compiler/link/header.h"
#include "compiler/link/libraries.h"
#include "compiler/link/model_name.h"
#include "compiler/link/model_object.h"
#include "compiler/link/weights_object.h"

namespace granary {
namespace {

Result<std::string> ArchiveWith(std::vector<NamedObject> objects, std::string_view weights) {
  objects.push_back({"weights.o", weights});
  return MakeStaticLibrary(objects);
}

}  // namespace

Result<LinkedModel> Link(const LinkInput& input) {
  GRANARY_TRY(CheckModelName(input.name));
  GRANARY_TRY(CheckPlan(input));
  if (input.embeds_weights && input.plan.weights_bytes > kMaxEmbeddedBytes) {
    return Fail("the weights have {} bytes, and at most {} can be embedded",
                input.plan.weights_bytes, kMaxEmbeddedBytes);
  }
  TableImage table = MakeTableImage(input.plan, GRANARY_TRY(Assemble(input)));
  if (input.embeds_weights)
    table.pointers[offsetof(runtime::ModelTable, embedded_weights)] = WeightsSymbol(input);
  const std::string model_object =
      MakeModelObject(table, CPrefix(input.name), HostOf(input.target));
  const SystemFiles system = SystemFilesFor(input.target.architecture);

  std::vector<NamedObject> objects = {{"model.o", model_object},
                                      {"runtime.o", system.runtime_object}};
  std::set<std::string_view> symbols;
  for (const KernelObject& kernel : input.kernels) {
    if (kernel.IsForGpu() || !symbols.insert(kernel.symbol).second) continue;
    objects.push_back({Format("kernel{}.o", symbols.size()), kernel.object});
  }

  LinkedModel model = {.header = MakeHeader(input)};
  const std::string soname = Format("lib{}.so", input.name);
  const Undefined undefined =
      input.plan.externs.empty() ? Undefined::kRefused : Undefined::kAllowed;
  if (input.embeds_weights) {
    const std::string hollow = GRANARY_TRY(ArchiveWith(objects, MakeHollowWeightsObject(input)));
    model.shared_library = GRANARY_TRY(
        MakeSharedLibrary(soname, hollow, system.library_stubs, undefined, kWeightsLinkerScript));
    OpenEndOfSharedLibrary(model.shared_library);
    model.static_library = GRANARY_TRY(ArchiveWith(objects, MakeOpenWeightsObject(input)));
    OpenEndOfStaticLibrary(model.static_library, input);
  } else {
    model.static_library = GRANARY_TRY(MakeStaticLibrary(objects));
    model.shared_library = GRANARY_TRY(
        MakeSharedLibrary(soname, model.static_library, system.library_stubs, undefined));
  }
  return model;
}

}  // namespace granary
