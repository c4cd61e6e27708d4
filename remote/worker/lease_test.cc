#include "remote/worker/lease.h"
#include "executor/process_pool.h"
#include "remote/protocol.h"
#include "remote/server/server.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

constexpr const char* kProgram = "executor/test_task";

TEST(Lease, IsCompletedWithAStatusWhetherOrNotItCanRun) {
  const TaskProgram program{{kProgram, SizedDigest::Of(Ok(MapFile(kProgram)).view)}};
  const ServerOptions options{.listen = "127.0.0.1:0", .store = {NewTestFolder() / "store"}};
  const std::unique_ptr<Server> server = Ok(Server::Start(options, {program}));
  const Cas cas(Ok(Connection::Open(server->Url(), ConnectionOptions())));
  const auto upload = [&](std::string_view bytes) {
    Ok(cas.Upload({{SizedDigest::Of(bytes), bytes}}));
  };

  const TaskAction task = MakeAction(program, SizedDigest::Of("echo hello"), {});
  upload(task.command);
  upload(task.root);
  reapi::Action action;
  bots::Lease lease;
  ASSERT_TRUE(action.ParseFromString(task.action) && lease.mutable_payload()->PackFrom(action));
  ProcessPool pool(kProgram, 1);

  const bots::Lease handed_back = RunLease(lease, program, cas, pool);
  EXPECT_EQ(handed_back.state(), bots::Lease::COMPLETED);
  EXPECT_EQ(handed_back.status().code(), grpc::FAILED_PRECONDITION);

  upload("echo hello");
  const bots::Lease completed = RunLease(lease, program, cas, pool);
  EXPECT_EQ(completed.state(), bots::Lease::COMPLETED);
  EXPECT_TRUE(completed.has_status());
  EXPECT_EQ(completed.status().code(), grpc::OK);
  reapi::ActionResult result;
  ASSERT_TRUE(completed.result().UnpackTo(&result));
  EXPECT_EQ(Ok(OutputOf(result))->digest().hash(), Sha256("hello").Hex());
}

}  // namespace
}  // namespace granary
