// Nothing here opens a connection.

#include "remote/client/url.h"

#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Headers Token() { return {{"authorization", "Bearer secret"}}; }

TEST(HeadersFor, AreThoseOfTheSameSchemeHostAndPort) {
  const std::vector<UrlHeaders> given{{"grpcs://farm.invalid", Token()}};
  for (const char* url : {"grpcs://farm.invalid", "grpcs://FARM.invalid:443/"})
    EXPECT_EQ(Ok(HeadersFor(url, given)), Token()) << url;
  for (const char* url :
       {"grpc://farm.invalid:443", "grpcs://farm.invalid:444", "unix:farm.invalid",
        "grpcs://a.farm.invalid", "grpcs://farm.invalid.invalid"})
    EXPECT_THAT(Ok(HeadersFor(url, given)), IsEmpty()) << url;
}

TEST(HeadersFor, ALaterOneReplacesOnlyItsOwnName) {
  const std::vector<UrlHeaders> given{{"unix:socket", {{"a", "1"}, {"b", "2"}}},
                                      {"no URL", {{"c", "3"}}},
                                      {"unix:socket", {{"b", "4"}}}};
  EXPECT_EQ(Ok(HeadersFor("unix:socket", given)), (Headers{{"a", "1"}, {"b", "4"}}));
}

TEST(HeadersFor, NeedNoTlsOnThisMachine) {
  for (const char* url :
       {"grpc://127.0.0.1:1", "grpc://127.8.9.10:1", "grpc://LocalHost:1", "grpc://[::1]:1"})
    EXPECT_EQ(Ok(HeadersFor(url, std::vector<UrlHeaders>{{url, Token()}})), Token()) << url;
}

TEST(HeadersFor, CrossANetworkUnencryptedOnlyIfAllowedForThatUrl) {
  for (const char* url : {"grpc://farm.invalid:1", "grpc://localhost.invalid:1",
                          "grpc://127.0.0.1.invalid:1", "grpc://[2001:db8::1]:1"}) {
    std::vector<UrlHeaders> given{{url, Token()}, {"grpc://other.invalid:1", {}, true}};
    EXPECT_THAT(MessageOf(HeadersFor(url, given)),
                AllOf(HasSubstr("--remote-insecure-headers"), Not(HasSubstr("secret"))));
    given.push_back({url, {}, true});
    EXPECT_EQ(Ok(HeadersFor(url, given)), Token());
    EXPECT_THAT(Ok(HeadersFor(url, {})), IsEmpty());
  }
}

}  // namespace
}  // namespace granary
