// <stop_token>, or an error that says how to get it.

#ifndef DROVER_RUNTIME_INTERNAL_BASE_STOP_TOKEN_H_
#define DROVER_RUNTIME_INTERNAL_BASE_STOP_TOKEN_H_

#include "drover/runtime/internal/base/standard.h"

#include <version>

#ifdef __cpp_lib_jthread
#include <stop_token>  // IWYU pragma: export
#else
#include "Drover needs std::stop_token: use libc++ 20, or 18 or 19 with -fexperimental-library"
#endif

#endif  // DROVER_RUNTIME_INTERNAL_BASE_STOP_TOKEN_H_
