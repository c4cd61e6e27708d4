cc_binary(
    name = "libdisk_faults.so",
    testonly = True,
    srcs = ["disk_faults.cc"],
    linkopts = ["-ldl"],
    linkshared = True,
)

filegroup(
    name = "formats",
    srcs = glob(["formats/**"]),
    visibility = ["//tests/packages:__pkg__"],
)

# What a release must withstand: faults, inputs past the limits, odd files and old ones.
cc_test(
    name = "release",
    size = "medium",
    srcs = ["long_run.h"] + glob(["*_test.cc"]),
    data = [
        ":formats",
        ":libdisk_faults.so",
    ],
    features = ["precompiled_gtest"],
    shard_count = 3,
    deps = [
        "//support",
        "//tests/support:fixture",
        "//tools/model_io:npy",
    ],
)
