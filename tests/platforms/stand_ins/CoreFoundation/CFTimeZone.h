// Abseil asks Core Foundation for the local time zone, and zig does not have
// that framework. This says that there is no such zone, so that Abseil links
// for macOS. Drover itself uses neither.

#ifndef DROVER_TESTS_PLATFORMS_STAND_INS_COREFOUNDATION_CFTIMEZONE_H_
#define DROVER_TESTS_PLATFORMS_STAND_INS_COREFOUNDATION_CFTIMEZONE_H_

#include <cstddef>

using CFTimeZoneRef = const void*;
using CFStringRef = const void*;
using CFStringEncoding = int;
using CFIndex = int;

inline constexpr CFStringEncoding kCFStringEncodingUTF8 = 0;

inline CFTimeZoneRef CFTimeZoneCopyDefault() { return nullptr; }
inline CFStringRef CFTimeZoneGetName(CFTimeZoneRef) { return nullptr; }
inline CFIndex CFStringGetLength(CFStringRef) { return 0; }
inline CFIndex CFStringGetMaximumSizeForEncoding(CFIndex, int) { return 0; }
inline bool CFStringGetCString(CFStringRef, char*, size_t, int) {
  return false;
}
inline void CFRelease(const void*) {}

#endif  // DROVER_TESTS_PLATFORMS_STAND_INS_COREFOUNDATION_CFTIMEZONE_H_
