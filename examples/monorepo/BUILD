# bazel build --platforms=//:arm_server //models:flowers
platform(
    name = "arm_server",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)
