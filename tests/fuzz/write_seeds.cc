// write_seeds FOLDER MODEL...: fills FOLDER/TARGET for each fuzz target.

#include <vector>

#include "support/file.h"
#include "tests/fuzz/seeds.h"

int main(int argc, char** argv) {
  using namespace granary;
  GRANARY_CHECK(argc > 2);
  const std::vector<std::filesystem::path> models(argv + 2, argv + argc);
  for (const auto& [target, seeds] : MakeSeeds(models)) {
    const std::filesystem::path folder = std::filesystem::path(argv[1]) / target;
    Must(MakeFolder(folder));
    for (int number = 0; const std::string& seed : seeds)
      Must(WriteFile(folder / Format("seed{}", number++), seed));
  }
}
