"""A client of BuildGrid that sends any action, and sees what the cluster is doing."""

import hashlib
from collections.abc import Sequence
from typing import Any

import grpc
from buildgrid._protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid._protos.build.bazel.remote.execution.v2 import remote_execution_pb2_grpc as stubs
from buildgrid._protos.google.longrunning import operations_pb2, operations_pb2_grpc

TASK_COMMAND = ("./granary-task", "request", "result")


def digest_of(blob: bytes) -> Any:
    return api.Digest(hash=hashlib.sha256(blob).hexdigest(), size_bytes=len(blob))


class RawClient:
    def __init__(self, url: str) -> None:
        self.channel = grpc.insecure_channel(url)

    def upload(self, blob: bytes) -> Any:
        request = api.BatchUpdateBlobsRequest(requests=[{"digest": digest_of(blob), "data": blob}])
        stubs.ContentAddressableStorageStub(self.channel).BatchUpdateBlobs(request)
        return digest_of(blob)

    def execute(self, arguments: Sequence[str], program: Any, request: Any) -> Any:
        """Runs an action shaped like a task, whose two inputs are given as digests."""
        command = api.Command(arguments=arguments, output_files=["result"], output_paths=["result"])
        root = api.Directory()
        root.files.add(name="granary-task", digest=program, is_executable=True)
        root.files.add(name="request", digest=request)
        action = api.Action(
            command_digest=self.upload(command.SerializeToString()),
            input_root_digest=self.upload(root.SerializeToString()),
        )
        start = api.ExecuteRequest(action_digest=self.upload(action.SerializeToString()))
        *_, last = stubs.ExecutionStub(self.channel).Execute(start)
        return api.ExecuteResponse.FromString(last.response.value)

    def leased(self) -> int:
        """Returns how many actions workers are executing."""
        return self._count(api.ExecutionStage.EXECUTING)

    def queued(self) -> int:
        return self._count(api.ExecutionStage.QUEUED)

    def _count(self, stage: int) -> int:
        listed = operations_pb2_grpc.OperationsStub(self.channel).ListOperations(
            operations_pb2.ListOperationsRequest()
        )
        stages = [
            api.ExecuteOperationMetadata.FromString(operation.metadata.value).stage
            for operation in listed.operations
        ]
        return stages.count(stage)
