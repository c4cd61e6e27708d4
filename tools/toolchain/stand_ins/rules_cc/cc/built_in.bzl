"""Other names for what defs.bzl exports, since there its own would hide these."""

BuiltInCcInfo = CcInfo
built_in_cc_common = cc_common
