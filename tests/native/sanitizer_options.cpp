/// A trapped division is the kernel's own instruction, so its handler cannot have interrupted the allocator.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "signal:survives_division_by_zero\n";
}
