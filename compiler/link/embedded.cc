#include "compiler/link/embedded.h"

namespace granary {
namespace {

constexpr unsigned char kCInterface[] = {
#embed "runtime/c_interface.h"
};

constexpr unsigned char kX86Runtime[] = {
#embed "runtime/x86_64.o"
};
constexpr unsigned char kX86Libc[] = {
#embed "compiler/link/x86_64/libc.so.6.stub"
};
constexpr unsigned char kX86Libdl[] = {
#embed "compiler/link/x86_64/libdl.so.2.stub"
};
constexpr unsigned char kX86Libm[] = {
#embed "compiler/link/x86_64/libm.so.6.stub"
};
constexpr unsigned char kX86Libpthread[] = {
#embed "compiler/link/x86_64/libpthread.so.0.stub"
};

constexpr unsigned char kArmRuntime[] = {
#embed "runtime/aarch64.o"
};
constexpr unsigned char kArmLibc[] = {
#embed "compiler/link/aarch64/libc.so.6.stub"
};
constexpr unsigned char kArmLibdl[] = {
#embed "compiler/link/aarch64/libdl.so.2.stub"
};
constexpr unsigned char kArmLibm[] = {
#embed "compiler/link/aarch64/libm.so.6.stub"
};
constexpr unsigned char kArmLibpthread[] = {
#embed "compiler/link/aarch64/libpthread.so.0.stub"
};

template <size_t kSize>
std::string_view View(const unsigned char (&bytes)[kSize]) {
  return {reinterpret_cast<const char*>(bytes), kSize};
}

}  // namespace

SystemFiles SystemFilesFor(Architecture architecture) {
  switch (architecture) {
    case Architecture::kX86:
      return {View(kX86Runtime),
              {View(kX86Libdl), View(kX86Libm), View(kX86Libpthread), View(kX86Libc)}};
    case Architecture::kArm:
      return {View(kArmRuntime),
              {View(kArmLibdl), View(kArmLibm), View(kArmLibpthread), View(kArmLibc)}};
  }
  Bug("unknown architecture");
}

std::string_view CInterfaceText() { return View(kCInterface); }

}  // namespace granary
