# For projects that use CMake. Drover's own build, with its tests, is Bazel's.
cmake_minimum_required(VERSION 3.20)
file(STRINGS MODULE.bazel version REGEX "^ +version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(drover VERSION ${version} LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
if(NOT TARGET absl::status)
  find_package(absl REQUIRED)
endif()
find_package(Threads REQUIRED)

# Headers are included as "drover/...", and nothing else of ours may be found.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     flow/*.h policies/*.h queues/*.h runtime/*.h scheduler/*.h sync/*.h)
foreach(header drover.h ${headers})
  configure_file(${header} include/drover/${header} COPYONLY)
endforeach()

if(WIN32)
  set(back_end windows)
elseif(APPLE)
  set(back_end macos|posix)
elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(back_end linux|posix)
else()
  message(FATAL_ERROR "Drover has back ends for Linux, macOS and Windows, but not for ${CMAKE_SYSTEM_NAME}")
endif()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     flow/*.cc runtime/*.cc scheduler/*.cc sync/*.cc)
set(back_end_sources ${sources})
list(FILTER sources EXCLUDE REGEX "^runtime/internal/os/.*/")
list(FILTER back_end_sources INCLUDE REGEX "^runtime/internal/os/(${back_end})/")

# A DLL could not share the thread_local variables that the headers use.
if(WIN32)
  set(BUILD_SHARED_LIBS OFF)
endif()
add_library(drover ${sources} ${back_end_sources})
add_library(drover::drover ALIAS drover)
target_compile_features(drover PUBLIC cxx_std_20)
target_include_directories(drover PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
target_link_libraries(drover PUBLIC
  Threads::Threads absl::any_invocable absl::cleanup absl::cord absl::function_ref
  absl::inlined_vector absl::status absl::statusor absl::str_format absl::strings absl::time)

# A project that builds its own Abseil could not export a target that links it.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(package ${CMAKE_INSTALL_LIBDIR}/cmake/drover)
  install(TARGETS drover EXPORT drover INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY "${PROJECT_BINARY_DIR}/include/" TYPE INCLUDE)
  install(EXPORT drover NAMESPACE drover:: FILE drover-targets.cmake DESTINATION ${package})
  write_basic_package_version_file(drover-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES tools/drover-config.cmake "${PROJECT_BINARY_DIR}/drover-config-version.cmake"
          DESTINATION ${package})
endif()
