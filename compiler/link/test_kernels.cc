#include "compiler/link/test_kernels.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/codegen/llvm/emit.h"

namespace granary {
namespace {

constexpr std::string_view kElementwise = R"(
%Frame = type {{ ptr, ptr, ptr, ptr, i32 }}
$"{0}" = comdat any
{3}

define internal void @body(ptr %frame, ptr %scratch, i64 %begin, i64 %end) comdat($"{0}") {{
entry:
  %buffers = load ptr, ptr %frame
  %all = load [3 x ptr], ptr %buffers
  %as = extractvalue [3 x ptr] %all, 0
  %bs = extractvalue [3 x ptr] %all, 1
  %results = extractvalue [3 x ptr] %all, 2
  %fault = getelementptr %Frame, ptr %frame, i32 0, i32 4
  br label %loop
loop:
  %i = phi i64 [%begin, %entry], [%next, %latch]
  %a = getelementptr i32, ptr %as, i64 %i
  %b = getelementptr i32, ptr %bs, i64 %i
  %result = getelementptr i32, ptr %results, i64 %i
  {2}
  br label %latch
latch:
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %end
  br i1 %more, label %loop, label %exit
exit:
  ret void
}}

define weak_odr hidden void @"{0}"(ptr %frame, ptr %scratch) comdat {{
  %field = getelementptr %Frame, ptr %frame, i32 0, i32 3
  %parallel_for = load ptr, ptr %field
  call void %parallel_for(ptr %frame, ptr @body, i64 {1})
  ret void
}}
)";

}  // namespace

KernelObject MakeElementwiseKernel(const Target& target, std::string_view name, int64_t count,
                                   std::string_view statements, std::string_view declarations) {
  const std::string symbol = Format("{}.{}", name, target.name);
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(
      Format(kElementwise, symbol, count, statements, declarations), problem, context);
  if (!module) Bug(problem.getMessage());
  const std::unique_ptr<llvm::TargetMachine> machine = MakeTargetMachine(target);
  AdoptTarget(*module, *machine);
  return {.symbol = symbol, .object = EmitObject(*module, *machine)};
}

}  // namespace granary
