// Boost.Lockfree reads nodes that another thread may be recycling, and checks a
// tag afterwards. ThreadSanitizer reports that. Nothing else is suppressed.

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_suppressions() {
  return "race:boost::lockfree::";
}
