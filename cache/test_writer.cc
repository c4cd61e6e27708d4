// Another process that uses a store: test_writer FOLDER FIRST END
// Writes the numbered entries from FIRST to before END, two at a time, and reads each pair back.

#include <array>
#include <cstdio>

#include "cache/local_store.h"
#include "cache/testing.h"

namespace granary {
namespace {

Status WritePairs(const char* folder, int first, int end) {
  LocalStore store({.folder = folder, .lock_timeout = std::chrono::minutes(1)});
  for (int number = first; number < end; number += 2) {
    const std::array pair = {NumberedEntry(number), NumberedEntry(number + 1)};
    GRANARY_TRY(store.Write(pair));
    const auto answers = GRANARY_TRY(store.LookUp(std::array{pair[0].key, pair[1].key}));
    if (!answers[0] || !answers[1]) return Fail("{} was written, but is not there", number);
  }
  return {};
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) {
  GRANARY_CHECK(argc == 4);
  const auto status = granary::WritePairs(argv[1], std::stoi(argv[2]), std::stoi(argv[3]));
  if (!status) std::puts(status.error().message.c_str());
  return status ? 0 : 1;
}
