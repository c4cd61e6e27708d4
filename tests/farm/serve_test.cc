// `granary serve` beside the other users of its store, and as Bazel's own cache.

#include <csignal>

#include "tests/farm/fixture.h"

namespace granary {
namespace {

using testing::HasSubstr;

using Served = FarmTest;

TEST_F(Served, ItsStoreStaysOpenToBuildsOnThisMachine) {
  const ServerProcess server = Serve();
  const std::string compile = "granary compile net.onnx -o out --cache served";
  EXPECT_THAT(Succeed(compile), HasSubstr(" 0 from the cache"));
  const FarmBuild remote = BuildWith("--jobs 0 --remote-cache " + server.url);
  EXPECT_EQ(remote.remote_hits, remote.unique);
  EXPECT_THAT(Succeed("granary cache stats --cache served"), HasSubstr("results"));
  EXPECT_THAT(Shell("granary cache gc --cache served").err, HasSubstr("stop the `granary serve`"));

  server.daemon->Signal(SIGTERM);
  EXPECT_EQ(server.daemon->Wait(), 0);
  Succeed(compile + " --jobs 0 && granary cache verify --cache served");
}

TEST_F(Served, WhatItStoredOutlivesAKill) {
  const ServerProcess killed = Serve();
  BuildWith("--jobs 0 --remote-executor " + killed.url);
  killed.daemon->Signal(SIGKILL);
  killed.daemon->Wait();
  Succeed("granary cache verify --cache served");
  const ServerProcess next = Serve();
  const FarmBuild build = BuildWith("--jobs 0 --remote-cache " + next.url);
  EXPECT_EQ(build.remote_hits, build.unique);
  EXPECT_TRUE(build.is_as_local);
}

TEST_F(Served, BazelGetsRemoteHits) {
  const ServerProcess server = Serve("--jobs 0");
  const Ended ended = Shell(Format(R"(set -e
    mkdir workspace && cd workspace && touch WORKSPACE
    echo 'genrule(name = "large", outs = ["out"], cmd = "seq 1000000 >$@")' >BUILD
    for base in first second; do
      "$SOURCE/tests/bazel" "$PWD/../$base" build //:large --remote_cache={} \
        --remote_cache_compression 2>&1 | grep processes:
      seq 1000000 | cmp - bazel-bin/out
    done)",
                                   server.url));
  EXPECT_THAT(ended.out, testing::MatchesRegex("[^\n]*sandbox.\n[^\n]*1 remote cache hit.*"))
      << ended.err;
  EXPECT_EQ(ended.status, 0);
}

}  // namespace
}  // namespace granary
