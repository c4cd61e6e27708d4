"""The flags that compiling, precompiling and linting must agree on."""

load("@deps//:prefix.bzl", "PREFIX")

CLANG = PREFIX + "/bin/clang-22"

# Clang uses the pinned GCC's C++ library, which the packages were built against.
DRIVER_FLAGS = [
    "--driver-mode=g++",
    "--target=x86_64-conda-linux-gnu",
    "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX,
    "--gcc-toolchain=" + PREFIX,
]

COMPILE_FLAGS = DRIVER_FLAGS + [
    "-std=c++23",
    "-O2",
    # Abseil's headers must agree with its libraries, which were built this way.
    "-DNDEBUG",
    # The libraries' templates must get the names that GCC gave them.
    "-fclang-abi-compat=17",
    # Weights and folded constants must be the same bytes on every host.
    "-ffp-contract=off",
    "-fPIC",
    "-ffunction-sections",
    "-fdata-sections",
    "-isystem%s/include" % PREFIX,
]

WARNING_FLAGS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Initialisers leave out the fields whose defaults they want.
    "-Wno-missing-field-initializers",
    # `#embed` is such an extension.
    "-Wno-c23-extensions",
]
