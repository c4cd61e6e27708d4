// Which servers get a token. Each server here takes the same one, so it admits whoever sends it.

#include "tests/farm/fixture.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kHeader = "authorization=Bearer secret";

class HeadersTest : public FarmTest {
 protected:
  void SetUp() override {
    Succeed("echo read-write secret >tokens; touch config.toml");
    ours_ = Serve("--tokens tokens", "ours");
  }

  // With the token.
  void Configure(std::string_view lines) const {
    Succeed(Format("printf '%s\\n' 'remote-header = \"{}\"' '{}' >config.toml", kHeader, lines));
  }

  // The error of a lookup that must reach its cache.
  std::string Ask(std::string_view flags, std::string_view environment = "") const {
    return Shell(Format("{} granary explain net.onnx --config config.toml --remote-required {}",
                        environment, flags))
        .err;
  }

  static auto GetsNoToken() { return HasSubstr("no --remote-header was given with this URL"); }

  const std::string flag_ = Format(" --remote-header '{}'", kHeader);
  const std::string variable_ = Format(" GRANARY_REMOTE_HEADER='{}'", kHeader);
  ServerProcess ours_;
};

TEST_F(HeadersTest, StayWithTheUrlsThatTheyWereGivenWith) {
  const ServerProcess other = Serve("--tokens tokens", "other");
  const std::string ask_other = "--remote-cache " + other.url;
  const std::string ours_in_environment = "GRANARY_REMOTE_EXECUTOR=" + ours_.url;

  EXPECT_EQ(Ask("", ours_in_environment + variable_), "");
  EXPECT_THAT(Ask(ask_other, ours_in_environment + variable_), GetsNoToken());
  EXPECT_THAT(Ask(ask_other, variable_), GetsNoToken());
  EXPECT_EQ(Ask(ask_other + flag_), "");
  EXPECT_THAT(Ask("--remote-executor " + ours_.url + flag_, "GRANARY_REMOTE_CACHE=" + other.url),
              GetsNoToken());

  Configure("");
  EXPECT_THAT(Ask(ask_other), GetsNoToken());
  Configure(Format("remote-executor = \"{}\"", ours_.url));
  EXPECT_EQ(Ask(""), "");
  EXPECT_EQ(Ask("--remote-cache " + ours_.url + "/"), "");
  EXPECT_THAT(Ask(ask_other), GetsNoToken());
  EXPECT_THAT(Ask("--remote-executor " + other.url), GetsNoToken());
  EXPECT_THAT(Ask("", "GRANARY_REMOTE_CACHE=" + other.url), GetsNoToken());
}

TEST_F(HeadersTest, GivenAloneAreForTheUrlsThatAreAlreadySet) {
  Succeed(Format("echo 'remote-cache = \"{}\"' >config.toml", ours_.url));
  EXPECT_THAT(Ask(""), GetsNoToken());
  EXPECT_EQ(Ask(flag_), "");
  EXPECT_EQ(Ask("", variable_), "");
}

TEST_F(HeadersTest, EachServerOfABuildGetsItsOwn) {
  Succeed("echo read-write another >other_tokens");
  const ServerProcess other = Serve("--tokens other_tokens", "other");
  Configure(Format("remote-executor = \"{}\"", ours_.url));
  const FarmBuild build = BuildWith(
      "--config config.toml --jobs 0 --remote-header 'authorization=Bearer another' "
      "--remote-cache " +
      other.url);
  EXPECT_EQ(build.compiled_remotely, build.unique);
}

TEST_F(HeadersTest, GoUnencryptedBeyondLoopbackOnlyIfAllowed) {
  // This reaches the same server, by an address that is not loopback's.
  const std::string url = Format("grpc://0.0.0.0:{}", ours_.port);
  const std::string ask = "--remote-cache " + url + flag_;
  const auto is_refused = AllOf(HasSubstr("--remote-insecure-headers"), Not(HasSubstr("secret")));
  EXPECT_THAT(Ask(ask), is_refused);
  EXPECT_THAT(Ask(ask + " --remote-insecure-headers=false"), is_refused);
  EXPECT_EQ(Ask(ask + " --remote-insecure-headers"), "");

  Configure(Format("remote-cache = \"{}\"", url));
  EXPECT_THAT(Ask(""), is_refused);
  EXPECT_THAT(Shell("granary worker --config config.toml --server " + url).err, is_refused);
  Configure(Format("remote-cache = \"{}\"\nremote-insecure-headers = true", url));
  EXPECT_EQ(Ask(""), "");
  Configure("remote-insecure-headers = true");
  EXPECT_THAT(Ask(ask), is_refused);
}

TEST_F(HeadersTest, ForLoopbackPassNoProxy) {
  // No call succeeds through this one, which is no proxy.
  const ServerProcess proxy = Serve("", "proxy");
  EXPECT_EQ(Ask("--remote-cache " + ours_.url + flag_,
                Format("http_proxy=http://127.0.0.1:{}", proxy.port)),
            "");
}

}  // namespace
}  // namespace granary
