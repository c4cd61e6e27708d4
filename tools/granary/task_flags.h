// The flags that say where tasks run and where their results are kept.
#pragma once

#include <CLI/CLI.hpp>

#include "remote/server/server.h"
#include "remote/worker/worker.h"
#include "tools/granary/common/task_runner.h"

namespace granary {

// Each job takes two descriptors, and a process is commonly allowed 1,024.
constexpr int kMaxJobs = 256;

// Those that this process may run on, which in a container can be far fewer than the machine's.
int UsableCores();

void AddPtxasFlag(CLI::App& command, std::filesystem::path& ptxas);

// A command calls one of these.
void AddFlags(CLI::App& command, StoreOptions& options);
void AddFlags(CLI::App& command, TaskOptions& options);
void AddFlags(CLI::App& command, ServerOptions& options);
void AddFlags(CLI::App& command, WorkerOptions& options);

}  // namespace granary
