#include "compiler/codegen/common/libdevice.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include <algorithm>

#include "support/error.h"

namespace granary {
namespace {

alignas(4) constexpr unsigned char kBitcode[] = {
#embed "compiler/codegen/common/libdevice.bc"
};

}  // namespace

void LinkLibdevice(llvm::Module& module) {
  const auto is_libdevice = [](const llvm::Function& function) {
    return function.getName().starts_with(kLibdevicePrefix);
  };
  if (std::ranges::none_of(module, is_libdevice)) return;

  const llvm::StringRef bytes(reinterpret_cast<const char*>(kBitcode), sizeof(kBitcode));
  std::unique_ptr<llvm::Module> library =
      llvm::cantFail(llvm::getLazyBitcodeModule({bytes, "libdevice"}, module.getContext()));
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  GRANARY_CHECK(
      !llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded));
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.getCallingConv() == llvm::CallingConv::PTX_Kernel)
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

}  // namespace granary
