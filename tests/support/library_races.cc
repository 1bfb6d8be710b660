// The two reports of ThreadSanitizer that come from other people's libraries.
// Nothing of Drover's own is suppressed.
//
// Boost.Lockfree reads nodes that another thread may be recycling, and checks a
// tag afterwards. A packaged Abseil is not instrumented, so the sanitizer
// cannot see the reference count that orders the end of a Status after its last
// use.

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_suppressions() {
  return "race:boost::lockfree::\n"
         "race:absl::*Status*::Unref\n";
}
