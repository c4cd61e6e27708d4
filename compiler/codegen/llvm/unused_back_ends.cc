// lld initialises every back end that LLVM was built with. These empty definitions keep the ones
// that Granary has no target for out of the program.

#define GRANARY_OMIT_BACK_END(Name)                     \
  extern "C" void LLVMInitialize##Name##TargetInfo() {} \
  extern "C" void LLVMInitialize##Name##Target() {}     \
  extern "C" void LLVMInitialize##Name##TargetMC() {}   \
  extern "C" void LLVMInitialize##Name##AsmPrinter() {} \
  extern "C" void LLVMInitialize##Name##AsmParser() {}

GRANARY_OMIT_BACK_END(AMDGPU)
GRANARY_OMIT_BACK_END(ARM)
GRANARY_OMIT_BACK_END(AVR)
GRANARY_OMIT_BACK_END(BPF)
GRANARY_OMIT_BACK_END(Hexagon)
GRANARY_OMIT_BACK_END(Lanai)
GRANARY_OMIT_BACK_END(LoongArch)
GRANARY_OMIT_BACK_END(Mips)
GRANARY_OMIT_BACK_END(MSP430)
GRANARY_OMIT_BACK_END(PowerPC)
GRANARY_OMIT_BACK_END(RISCV)
GRANARY_OMIT_BACK_END(Sparc)
GRANARY_OMIT_BACK_END(SPIRV)
GRANARY_OMIT_BACK_END(SystemZ)
GRANARY_OMIT_BACK_END(VE)
GRANARY_OMIT_BACK_END(WebAssembly)
GRANARY_OMIT_BACK_END(XCore)
