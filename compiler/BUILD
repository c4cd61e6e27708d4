# Each stage of the compiler is a folder. layers.bzl lists them, and says which may use which.
