#include "compiler/link/model_object.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <type_traits>

#include "compiler/codegen/llvm/emit.h"
#include "runtime/entry_points.h"

namespace granary {
namespace {

template <typename T>
llvm::Type* TypeOf(llvm::LLVMContext& context) {
  if constexpr (std::is_void_v<T>) {
    return llvm::Type::getVoidTy(context);
  } else if constexpr (std::is_pointer_v<T>) {
    return llvm::PointerType::getUnqual(context);
  } else {
    return llvm::Type::getIntNTy(context, 8 * sizeof(T));
  }
}

template <typename Function>
struct Signature;

template <typename Return, typename... Parameters>
struct Signature<Return(Parameters...)> {
  using WithTable = Return(const runtime::ModelTable*, Parameters...);

  static llvm::FunctionType* Get(llvm::LLVMContext& context) {
    return llvm::FunctionType::get(TypeOf<Return>(context), {TypeOf<Parameters>(context)...},
                                   /*isVarArg=*/false);
  }
};

llvm::Function* DeclareHidden(llvm::Module& module, const std::string& symbol,
                              llvm::FunctionType* type) {
  auto* function = llvm::cast<llvm::Function>(module.getOrInsertFunction(symbol, type).getCallee());
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  return function;
}

llvm::GlobalVariable* DefineTable(llvm::Module& module, const TableImage& image) {
  llvm::LLVMContext& context = module.getContext();
  llvm::IRBuilder<> builder(context);
  // The table's pieces point into the table, so it is declared first, with a placeholder type.
  auto* table = llvm::cast<llvm::GlobalVariable>(
      module.getOrInsertGlobal("granary.table", builder.getInt8Ty()));

  std::vector<llvm::Constant*> pieces;
  size_t done = 0;
  const auto add_bytes_until = [&](size_t end) {
    if (end == done) return;
    pieces.push_back(llvm::ConstantDataArray::getString(
        context, llvm::StringRef(image.bytes).slice(done, end), /*AddNull=*/false));
  };
  for (const auto& [offset, pointee] : image.pointers) {
    add_bytes_until(offset);
    if (const auto* symbol = std::get_if<std::string>(&pointee)) {
      pieces.push_back(DeclareHidden(module, *symbol, Signature<GranaryKernel>::Get(context)));
    } else if (const auto* import = std::get_if<TableImage::Import>(&pointee)) {
      pieces.push_back(llvm::cast<llvm::Constant>(
          module.getOrInsertFunction(import->symbol, builder.getVoidTy()).getCallee()));
    } else {
      pieces.push_back(llvm::ConstantExpr::getGetElementPtr(
          builder.getInt8Ty(), table, builder.getInt64(std::get<size_t>(pointee))));
    }
    done = offset + sizeof(void*);
  }
  add_bytes_until(image.bytes.size());

  table->replaceInitializer(llvm::ConstantStruct::getAnon(context, pieces, /*Packed=*/true));
  table->setLinkage(llvm::GlobalValue::InternalLinkage);
  table->setConstant(true);
  table->setAlignment(llvm::Align(alignof(runtime::ModelTable)));
  return table;
}

struct Exporter {
  llvm::GlobalVariable* table;
  std::string_view c_prefix;

  // Defines PREFIX_name, which calls the runtime's entry point with the table.
  // Naming both types makes the C++ compiler check that the header and the runtime agree.
  template <typename Public, std::same_as<typename Signature<Public>::WithTable> EntryPoint>
  void Export(std::string_view name) const {
    Define(name, Signature<Public>::Get(table->getContext()),
           Signature<EntryPoint>::Get(table->getContext()));
  }

  void Define(std::string_view name, llvm::FunctionType* type,
              llvm::FunctionType* entry_point_type) const {
    llvm::Module& module = *table->getParent();
    llvm::Function* function = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage,
                                                      Format("{}_{}", c_prefix, name), module);
    function->setUWTableKind(llvm::UWTableKind::Async);
    llvm::Function* entry_point =
        DeclareHidden(module, Format("{}{}", runtime::kEntryPointPrefix, name), entry_point_type);

    std::vector<llvm::Value*> arguments = {table};
    for (llvm::Argument& argument : function->args()) arguments.push_back(&argument);
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
    llvm::Value* result = builder.CreateCall(entry_point, arguments);
    if (result->getType()->isVoidTy()) {
      builder.CreateRetVoid();
    } else {
      builder.CreateRet(result);
    }
  }
};

}  // namespace

std::string MakeModelObject(const TableImage& image, std::string_view c_prefix,
                            const Target& target) {
  const std::unique_ptr<llvm::TargetMachine> machine = MakeTargetMachine(target);
  llvm::LLVMContext context;
  llvm::Module module("model", context);
  AdoptTarget(module, *machine);

  using namespace runtime;
  const Exporter exporter = {DefineTable(module, image), c_prefix};
  exporter.Export<decltype(MODEL_input), decltype(granary_v10_input)>("input");
  exporter.Export<decltype(MODEL_output), decltype(granary_v10_output)>("output");
  exporter.Export<decltype(MODEL_load), decltype(granary_v10_load)>("load");
  exporter.Export<decltype(MODEL_load_from_memory), decltype(granary_v10_load_from_memory)>(
      "load_from_memory");
  exporter.Export<decltype(MODEL_unload), decltype(granary_v10_unload)>("unload");
  exporter.Export<decltype(MODEL_create_pool), decltype(granary_v10_create_pool)>("create_pool");
  exporter.Export<decltype(MODEL_destroy_pool), decltype(granary_v10_destroy_pool)>("destroy_pool");
  exporter.Export<decltype(MODEL_create_context), decltype(granary_v10_create_context)>(
      "create_context");
  exporter.Export<decltype(MODEL_destroy_context), decltype(granary_v10_destroy_context)>(
      "destroy_context");
  exporter.Export<decltype(MODEL_set_stream), decltype(granary_v10_set_stream)>("set_stream");
  exporter.Export<decltype(MODEL_set_profiler), decltype(granary_v10_set_profiler)>("set_profiler");
  exporter.Export<decltype(MODEL_set_progress_handler), decltype(granary_v10_set_progress_handler)>(
      "set_progress_handler");
  exporter.Export<decltype(MODEL_set_seed), decltype(granary_v10_set_seed)>("set_seed");
  exporter.Export<decltype(MODEL_cancel), decltype(granary_v10_cancel)>("cancel");
  exporter.Export<decltype(MODEL_run), decltype(granary_v10_run)>("run");
  exporter.Export<decltype(MODEL_describe_outputs), decltype(granary_v10_describe_outputs)>(
      "describe_outputs");
  exporter.Export<decltype(MODEL_run_in_context), decltype(granary_v10_run_in_context)>(
      "run_in_context");
  exporter.Export<decltype(MODEL_reset_state), decltype(granary_v10_reset_state)>("reset_state");
  exporter.Export<decltype(MODEL_state_length), decltype(granary_v10_state_length)>("state_length");
  exporter.Export<decltype(MODEL_truncate_state), decltype(granary_v10_truncate_state)>(
      "truncate_state");
  exporter.Export<decltype(MODEL_copy_state), decltype(granary_v10_copy_state)>("copy_state");
  return EmitObject(module, *machine);
}

}  // namespace granary
