#include "compiler/link/link.h"

#include <set>

#include "compiler/link/assemble.h"
#include "compiler/link/check_plan.h"
#include "compiler/link/embedded.h"
#include "compiler/link/header.h"
#include "compiler/link/libraries.h"
#include "compiler/link/model_name.h"
#include "compiler/link/model_object.h"

namespace granary {

Result<LinkedModel> Link(const LinkInput& input) {
  GRANARY_TRY(CheckModelName(input.name));
  GRANARY_TRY(CheckPlan(input));
  const TableImage table = MakeTableImage(input.plan, GRANARY_TRY(Assemble(input)));
  const std::string model_object = MakeModelObject(table, CPrefix(input.name), input.target);
  const SystemFiles system = SystemFilesFor(input.target.architecture);

  std::vector<NamedObject> objects = {{"model.o", model_object},
                                      {"runtime.o", system.runtime_object}};
  std::set<std::string_view> symbols;
  for (const KernelObject& kernel : input.kernels) {
    if (!symbols.insert(kernel.symbol).second) continue;
    objects.push_back({Format("kernel{}.o", symbols.size()), kernel.object});
  }

  LinkedModel model = {.header = MakeHeader(input)};
  model.static_library = GRANARY_TRY(MakeStaticLibrary(objects));
  model.shared_library = GRANARY_TRY(MakeSharedLibrary(Format("lib{}.so", input.name),
                                                       model.static_library, system.library_stubs));
  return model;
}

}  // namespace granary
