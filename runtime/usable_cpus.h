// How many threads of this process can run at once. Pools and job counts both default to it.
#pragma once

namespace granary::runtime {

inline constexpr int kMaxCpus = 1024;

// The CPUs that the calling thread may run on, or fewer if there is a quota. From 1 to kMaxCpus.
int UsableCpus();

// The tightest CPU quota of this process's cgroup and of those above it, under cgroups v1 or v2, in
// CPUs and rounded up. It is kMaxCpus if there is none, or none can be read. `root` comes before
// every path.
int CgroupCpuQuota(const char* root);

}  // namespace granary::runtime
