// Gives end-to-end tests a user's shell. Each test starts in an empty folder with an empty store,
// `granary` on the PATH, and the repository's files under $SOURCE. A step that fails unexpectedly
// ends the test.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "cache/build_log.h"
#include "support/testing.h"
#include "tests/support/test_model.h"

namespace granary {

// A shell's exit status, and what it printed.
struct Ended {
  int status;
  std::string out;
  std::string err;
};

// Each file's bytes, by its name.
using Files = std::map<std::string, std::string>;

// Returns the names of the files that differ, or that only one side has.
std::set<std::string> Differences(const Files& before, const Files& after);

// What one `granary compile` reported and wrote.
struct Build {
  int64_t total;
  int64_t unique;
  int64_t hits;
  int64_t compiled;
  std::set<std::string> keys;
  Files files;
};

class EndToEndTest : public testing::Test {
 protected:
  EndToEndTest();

  // Runs commands in bash, in the test's folder, stopping at the first that fails.
  Ended Shell(std::string_view commands) const;
  // Runs commands that must succeed with nothing on standard error, and returns their output.
  std::string Succeed(std::string_view commands) const;

  void WriteModel(std::string_view text, const TestModelOptions& options = {},
                  std::string_view path = "net.onnx") const;
  // Compiles net.onnx into out/, and checks that the report agrees with itself and the manifest.
  Build Compile(std::string_view flags = "") const;
  Files FilesIn(std::string_view path) const;
  BuildRecord LastLoggedBuild() const;

  const std::filesystem::path folder_ = NewTestFolder();
  const StoreOptions store_{folder_ / "cache/granary"};  // The one that commands use by default.
};

}  // namespace granary
