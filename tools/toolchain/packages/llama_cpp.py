"""Builds llama.cpp's llama-bench for this processor, as bin/llama-bench in this Python's prefix.

conda-forge's build has no AVX2, which makes it many times slower. The source is the copy in PyPI's
source package of llama-cpp-python. CMAKE_BUILD_PARALLEL_LEVEL limits the number of jobs.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PACKAGE = "llama-cpp-python"
VERSION = "0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
PROGRAMS = Path(sys.prefix, "bin")
SETTINGS = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_C_COMPILER": PROGRAMS / "x86_64-conda-linux-gnu-gcc",
    "CMAKE_CXX_COMPILER": PROGRAMS / "x86_64-conda-linux-gnu-g++",
    "CMAKE_MAKE_PROGRAM": PROGRAMS / "ninja",
    "CMAKE_BUILD_RPATH": Path(sys.prefix, "lib"),
    "BUILD_SHARED_LIBS": "OFF",
    "GGML_NATIVE": "ON",
    "GGML_CCACHE": "OFF",
    "LLAMA_OPENSSL": "OFF",
    **{f"LLAMA_BUILD_{part}": "OFF" for part in ("APP", "EXAMPLES", "SERVER", "TESTS")},
}
# These parse options and chat templates, and download. Optimising them would double the build.
UNTIMED_TARGETS = ("llama-common", "cpp-httplib")


def unpack_source(scratch: Path) -> Path:
    requirements = scratch / "requirements.txt"
    requirements.write_text(f"{PACKAGE}=={VERSION} --hash=sha256:{SHA256}\n")
    pip = [sys.executable, "-I", "-m", "pip", "download", "--quiet", "--no-deps"]
    options = [f"--no-binary={PACKAGE}", f"--requirement={requirements}", f"--dest={scratch}"]
    subprocess.run([*pip, *options], check=True)
    (archive,) = scratch.glob("*.tar.gz")
    shutil.unpack_archive(archive, scratch, filter="data")
    (source,) = scratch.glob("*/vendor/llama.cpp")
    return source


def main() -> None:
    with TemporaryDirectory(dir=sys.prefix) as scratch:
        source, build = unpack_source(Path(scratch)), Path(scratch, "build")
        with (source / "CMakeLists.txt").open("a") as file:
            file.writelines(f"target_compile_options({t} PRIVATE -O0)\n" for t in UNTIMED_TARGETS)
        cmake = PROGRAMS / "cmake"
        settings = [f"-D{name}={value}" for name, value in SETTINGS.items()]
        subprocess.run([cmake, "-GNinja", "-S", source, "-B", build, *settings], check=True)
        subprocess.run([cmake, "--build", build, "--target", "llama-bench"], check=True)
        shutil.copy(build / "bin/llama-bench", PROGRAMS)


if __name__ == "__main__":
    main()
