"""What the release archive holds besides the programs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fixture import PREFIX, UserTest

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(Granary REQUIRED)
granary_add_model(tiny_cnn MODEL tiny_cnn/model.onnxtxt TARGET x86-64)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE tiny_cnn)
file(GENERATE OUTPUT weights_path CONTENT "$<TARGET_PROPERTY:tiny_cnn,GRANARY_WEIGHTS>")
"""

SCALE = """<opset_import: ["" : 18]>
net (float[2] x) => (y) <float[2] w = ["location": "the weights.bin"]> { y = Mul(x, w) }
"""

CHAT_CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(Granary REQUIRED)
granary_add_model(smollm2 MODEL sum.onnxtxt TARGET x86-64-v2 STATE past*=present* LAST_POSITION logits)
add_executable(chat chat.c bytes.c)
target_link_libraries(chat PRIVATE smollm2)
"""

# It predicts from the number of tokens so far and their sum.
SUM = """<opset_import: ["" : 18]>
net (int64[1, n] ids, int64[1, t] mask, int64[1, p] past) => (logits, present)
    <int64 one = {1}, int64 depth = {10}, float[2] levels = {0, 1}> {
  present = Concat<axis=1>(past, ids)
  terms = Add(past, one)
  old = ReduceSum(terms)
  new_terms = Add(ids, one)
  new = CumSum(new_terms, one)
  sums = Add(old, new)
  masked = Mul(present, mask)
  all = ReduceSum(masked)
  mixed = Add(sums, all)
  next = Mod(mixed, depth)
  logits = OneHot(next, depth, levels)
}
"""

BYTE_TOKENIZER = """#include <string.h>
#include "tokenizer.h"
void OpenTokenizer(const char* folder) {}
void CloseTokenizer(void) {}
size_t Encode(const char* text, int64_t* tokens, size_t capacity) {
  for (size_t i = 0; text[i]; ++i) tokens[i] = text[i];
  return strlen(text);
}
const char* Decode(int64_t token) {
  static char digit[2];
  digit[0] = '0' + token;
  return digit;
}
"""


def replies_of_sum(turns: list[str]) -> Iterator[str]:
    system = b"<|im_start|>system\nYou are a helpful AI assistant named SmolLM."
    history = system
    for turn in turns:
        new = f"<|im_end|>\n<|im_start|>user\n{turn}<|im_end|>\n<|im_start|>assistant\n".encode()
        history = (system if len(history + new) + 256 > 8192 else history) + new
        reply = ""
        while len(reply) < 256 and (token := (2 * sum(history) + len(history)) % 10) != 2:
            history += bytes([token])
            reply += str(token)
        yield reply


class CompiledModels(UserTest):
    def check_classifies(self, command: str) -> None:
        data = "examples/tiny_cnn/test_data_set_0"
        printed = self.shell(f"tail -c 3072 {data}/input_0.npy | {command}")
        expected = np.load(f"{data}/output_0.npy")[0]
        np.testing.assert_allclose(list(map(float, printed.split())), expected, atol=1e-5)

    def test_cmake_compiles_a_model_again_only_when_it_changes(self) -> None:
        Path("examples/CMakeLists.txt").write_text(CMAKE_LISTS)
        self.shell("cmake -S examples -B 'the build' -G Ninja; cmake --build 'the build'")
        self.check_classifies("""'the build/classify' "$(cat 'the build/weights_path')" """)
        self.assertIn("no work to do", self.shell("cmake --build 'the build'"))
        rebuilt = self.shell("touch examples/tiny_cnn/model.onnxtxt; cmake --build 'the build'")
        self.assertIn(" 0 compiled", rebuilt)

    def test_cmake_notices_external_data_that_it_was_not_told_of(self) -> None:
        Path("app/sub").mkdir(parents=True)
        Path("app/CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_subdirectory(sub)\n"
        )
        Path("app/sub/CMakeLists.txt").write_text(
            "find_package(Granary REQUIRED)\ngranary_add_model(net MODEL net.onnxtxt)\n"
        )
        Path("app/sub/net.onnxtxt").write_text(SCALE)
        self.shell("cmake -S app -B 'the build' -G Ninja -Werror=dev")
        for weights in (b"original", b"improved"):
            Path("app/sub/the weights.bin").write_bytes(weights)
            self.shell("cmake --build 'the build'")
            self.assertIn(weights, Path("the build/sub/net.granary/net.weights").read_bytes())
            self.assertIn("no work to do", self.shell("cmake --build 'the build'"))

    def test_cmake_gives_the_chat_example_a_cache_that_lasts_until_it_is_full(self) -> None:
        Path("examples/chat/CMakeLists.txt").write_text(CHAT_CMAKE_LISTS)
        Path("examples/chat/sum.onnxtxt").write_text(SUM)
        Path("examples/chat/bytes.c").write_text(BYTE_TOKENIZER)
        # A shell that expanded the pattern would find this.
        Path("examples/chat/--state=past1=present1").touch()
        turns = ["Hello", "Hello", "a" * 4000, "b" * 4000, "", "Goodbye"]
        Path("turns").write_text("\n".join(turns))
        self.shell("cmake -S examples/chat -B build -G Ninja; cmake --build build")
        printed = self.shell("build/chat build/smollm2.granary/smollm2.weights . <turns")
        self.assertEqual(printed.splitlines(), list(replies_of_sum(turns)))

    def test_pkg_config_finds_a_model_that_was_moved(self) -> None:
        self.shell("""
            granary compile examples/tiny_cnn/model.onnxtxt --name tiny_cnn -o out --pkg-config
            mv out moved; export PKG_CONFIG_PATH=moved
            cc examples/classify.c $(pkg-config --cflags --libs tiny_cnn) -o shared
            cc examples/classify.c $(pkg-config --cflags --libs --static tiny_cnn) -static -o static
        """)
        weights = "$(PKG_CONFIG_PATH=moved pkg-config --variable=weights tiny_cnn)"
        self.check_classifies(f"LD_LIBRARY_PATH=moved ./shared {weights}")
        self.check_classifies(f"./static {weights}")

    def test_pkg_config_gets_no_name_that_it_would_misread(self) -> None:
        command = "granary compile examples/tiny_cnn/model.onnxtxt -o out --pkg-config"
        self.assertIn("--name", self.shell(f"! {command} --name 'a #b' 2>&1"))
        self.assertFalse(Path("out").exists())


class Completion(UserTest):
    CASES = (
        ("granary c", {"cache", "check", "compile"}),
        ("granary cache v", {"verify"}),
        ("granary compile net.onnx --no-c", {"--no-cache"}),
        ("granary inspect --no-cache --stage l", {"llvm", "loops"}),
        ("granary compile --target aa", {"aarch64", "aarch64-dotprod"}),
    )

    def check(self, script: str) -> None:
        for line, expected in self.CASES:
            printed = self.shell(script.replace("LINE", line).replace("SHARE", f"{PREFIX}/share"))
            self.assertEqual(set(printed.split()), expected, line)

    def test_bash(self) -> None:
        self.check("""source 'SHARE/bash-completion/completions/granary'
            COMP_WORDS=(LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _granary granary; echo "${COMPREPLY[@]}" """)

    def test_zsh(self) -> None:
        self.check("""zsh -c 'fpath=("SHARE/zsh/site-functions"); autoload _granary
            compadd() { print -l -- ${(P)2} }; words=(LINE); CURRENT=$#words; _granary'""")

    def test_fish(self) -> None:
        self.check("""mkdir -p empty; cd empty; fish --no-config -c '
            source "SHARE/fish/vendor_completions.d/granary.fish"
            complete --do-complete "LINE"'""")

    def test_a_file_is_left_to_the_shell(self) -> None:
        self.assertEqual(self.shell("granary --complete compile --records ''"), "")
        self.assertEqual(self.shell("granary --complete compile ne"), "")


class Licences(UserTest):
    def test_linked_and_shared_libraries_have_theirs(self) -> None:
        folder = PREFIX / "share/granary/licenses"
        packages = {path.name.rsplit("-", 2)[0] for path in folder.iterdir() if any(path.iterdir())}
        linked = {"llvmdev", "rocksdb", "cuda-nvvm-tools", "sysroot_linux-64"}
        self.assertLessEqual(linked | {"libgrpc", "libonnx", "libxgboost", "openssl"}, packages)
