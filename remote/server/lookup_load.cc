// The load benchmark's clients. They fill any server of the Remote Execution API with results of a
// kernel's size, and then look up as fast as it answers: nine hits to one miss.
//
// Usage: lookup_load URL CLIENTS SECONDS

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <random>

#include "remote/client/cas.h"
#include "remote/protocol.h"
#include "support/fields.h"

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kResults = 4500;
constexpr int kKeys = 5000;
constexpr size_t kResultBytes = 4096;

std::string ActionText(int number) { return Format("action {}", number); }

Status Fill(const std::shared_ptr<Connection>& connection) {
  const auto stub = reapi::ActionCache::NewStub(connection->channel());
  std::mt19937 random(1);
  for (int number = 0; number < kResults; ++number) {
    std::string output(kResultBytes, '\0');
    std::ranges::generate(output, [&] { return static_cast<char>(random()); });
    GRANARY_TRY(Cas(connection).Upload({{SizedDigest::Of(output), output}}));
    reapi::UpdateActionResultRequest request;
    *request.mutable_action_digest() = ToProto(SizedDigest::Of(ActionText(number)));
    *request.mutable_action_result() = MakeResult(SizedDigest::Of(output), 1);
    GRANARY_TRY(connection->Explain(connection->Call([&](grpc::ClientContext& context) {
      reapi::ActionResult ignored;
      return stub->UpdateActionResult(&context, request, &ignored);
    })));
  }
  return {};
}

// Looks up one key, and returns whether it hit or missed as it should.
bool LookUp(const Connection& connection, reapi::ActionCache::Stub& stub, int number) {
  reapi::GetActionResultRequest request;
  *request.mutable_action_digest() = ToProto(SizedDigest::Of(ActionText(number)));
  reapi::ActionResult result;
  const grpc::Status status = connection.CallWithDeadline([&](grpc::ClientContext& context) {
    return stub.GetActionResult(&context, request, &result);
  });
  return number < kResults ? status.ok() && OutputOf(result)
                           : status.error_code() == grpc::NOT_FOUND;
}

Status Measure(const std::string& url, int clients, std::chrono::seconds time) {
  GRANARY_TRY(Fill(GRANARY_TRY(Connection::Open(url, {}))));
  std::vector<std::vector<double>> each_clients_ms(clients);
  std::atomic<int> errors = 0;
  std::latch connected(clients);
  const auto be_client = [&](int client) {
    const auto connection = Must(Connection::Open(url, {}));
    const auto stub = reapi::ActionCache::NewStub(connection->channel());
    Must(connection->GetCapabilities());
    connected.arrive_and_wait();
    std::mt19937 random(client);
    for (const auto end = Clock::now() + time; Clock::now() < end;) {
      const auto start = Clock::now();
      if (!LookUp(*connection, *stub, random() % kKeys)) ++errors;
      each_clients_ms[client].push_back(
          std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
  };
  std::vector<std::jthread> threads;
  for (int client = 0; client < clients; ++client) threads.emplace_back(be_client, client);
  threads.clear();

  std::vector<double> ms;
  for (const std::vector<double>& some : each_clients_ms) ms.append_range(some);
  std::ranges::sort(ms);
  std::puts(Format(R"({{"per_second": {}, "p99_ms": {}, "errors": {}}})", ms.size() / time.count(),
                   ms[ms.size() * 99 / 100], errors.load())
                .c_str());
  return {};
}

}  // namespace
}  // namespace granary

int main(int argc, char** argv) {
  GRANARY_CHECK(argc == 4);
  const auto number = [&](int index) { return granary::Must(granary::DecodeInteger(argv[index])); };
  granary::Must(granary::Measure(argv[1], number(2), std::chrono::seconds(number(3))));
  return EXIT_SUCCESS;
}
