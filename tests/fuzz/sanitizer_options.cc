// LLVM, protobuf and libstdc++ come without ASan, so they do not undo the poisoning that their
// headers do when they are compiled with it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}
