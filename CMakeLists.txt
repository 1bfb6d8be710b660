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
     policies/*.h queues/*.h runtime/*.h scheduler/*.h)
foreach(header drover.h ${headers})
  configure_file(${header} include/drover/${header} COPYONLY)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS runtime/*.cc scheduler/*.cc)
add_library(drover ${sources})
add_library(drover::drover ALIAS drover)
target_compile_features(drover PUBLIC cxx_std_20)
target_include_directories(drover PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
target_link_libraries(drover PUBLIC
  Threads::Threads absl::any_invocable absl::cleanup absl::cord absl::function_ref
  absl::status absl::statusor absl::str_format absl::strings absl::time)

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
