cc_library(
    name = "text",
    srcs = ["token_reader.cc"],
    hdrs = [
        "token_reader.h",
    ],
    visibility = [
        "//compiler:__subpackages__",
        "//ir:__subpackages__",
    ],
    deps = ["//support"],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    visibility = ["//ir:__subpackages__"],
    deps = ["//support:testing"],
)

cc_test(
    name = "text_test",
    size = "small",
    srcs = ["token_reader_test.cc"],
    features = ["precompiled_gtest"],
    deps = [
        ":text",
        "//support:testing",
    ],
)
