// The server's gRPC services. Instance names are ignored: all share one store.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "remote/server/call.h"

namespace granary {

class ExecutionQueue;

std::unique_ptr<grpc::Service> MakeCapabilitiesService(const Backend& backend, bool executes);
std::unique_ptr<grpc::Service> MakeActionCacheService(const Backend& backend);
std::unique_ptr<grpc::Service> MakeCasService(const Backend& backend);
std::unique_ptr<grpc::Service> MakeByteStreamService(const Backend& backend);
std::unique_ptr<grpc::Service> MakeExecutionService(const Backend& backend, ExecutionQueue& queue);
std::unique_ptr<grpc::Service> MakeOperationsService(const Backend& backend, ExecutionQueue& queue);

// For the socket in the store's folder alone: it asks for no token.
std::unique_ptr<grpc::Service> MakeStoreService(const Storage& storage);

}  // namespace granary
