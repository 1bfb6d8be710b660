# Cross-builds the consumer project, and on request the behaviour tests.
# run.sh drives it.
cmake_minimum_required(VERSION 3.20)
project(platforms CXX)

set(CMAKE_CXX_STANDARD 20)
set(root "${PROJECT_SOURCE_DIR}/../..")

file(GLOB abseil_sources "${ABSEIL}/unity_*.cc")
add_library(abseil ${abseil_sources})
target_include_directories(abseil SYSTEM PUBLIC "${ABSEIL}")
target_include_directories(abseil PRIVATE stand_ins)
target_compile_options(abseil PRIVATE -w)
target_compile_definitions(abseil PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN _LARGEFILE64_SOURCE)
target_link_libraries(abseil PRIVATE $<$<PLATFORM_ID:Windows>:dbghelp>)
foreach(name any_invocable cleanup cord function_ref inlined_vector status statusor str_format strings time)
  add_library(absl::${name} ALIAS abseil)
endforeach()

set(gtest /usr/src/googletest/googletest)
set(gmock /usr/src/googletest/googlemock)
add_library(gmock EXCLUDE_FROM_ALL ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc ${gmock}/src/gmock_main.cc)
target_include_directories(gmock SYSTEM PUBLIC ${gtest}/include ${gmock}/include PRIVATE ${gtest} ${gmock})
target_compile_options(gmock PRIVATE -w)
set_target_properties(gmock PROPERTIES UNITY_BUILD ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Werror)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 40)
set(DROVER_SOURCE "${root}")
add_subdirectory(../consumer/project consumer)

include_directories("${root}")
include_directories(SYSTEM "${PROJECT_BINARY_DIR}/boost")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/boost")
file(CREATE_LINK "${BOOST}" "${PROJECT_BINARY_DIR}/boost/boost" SYMBOLIC)
add_compile_options(-Wno-dangling-else)
add_compile_definitions(DROVER_ALLOW_UNSAFE_COROUTINES DROVER_EMULATED)

# Each pattern is compiled as one file, as under Bazel's --config=unity.
function(add_program name)
  add_executable(${name} EXCLUDE_FROM_ALL)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(group ${ARGN})
    string(REPLACE " " ";" patterns "${group}")
    list(TRANSFORM patterns PREPEND "${root}/tests/")
    list(TRANSFORM patterns APPEND .cc)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    string(MAKE_C_IDENTIFIER "${group}" group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    target_sources(${name} PRIVATE ${sources})
  endforeach()
endfunction()

if(WIN32)
  set(own_tests "support/threads_windows platforms/windows_test")
  set(child "platforms/no_child")
else()
  set(own_tests "support/threads_linux")
  set(child "random/child")
endif()

# What tests/process and the cost tests check is particular to glibc.
add_program(behaviour
  "support/testing ${own_tests}"
  "runtime/*_test"
  "queues/*_test"
  "policies/*_test"
  "scheduler/executors/executor_*"
  "scheduler/parallel/*"
  "scheduler/timers/* sync/* flow/*"
  "scheduler/executors/thread_pool_test scheduler/executors/strand_test scheduler/sizing/sizing_test"
  "scheduler/executors/task_options_test scheduler/monitoring/*"
  "scheduler/composition/[b-js-w]*_test scheduler/composition/rig")
target_link_libraries(behaviour PRIVATE drover::drover gmock)
if(WIN32)
  add_library(plug_in MODULE EXCLUDE_FROM_ALL windows_plug_in.cc)
  set_target_properties(plug_in PROPERTIES PREFIX "")
  target_link_libraries(plug_in PRIVATE drover::drover)
  add_dependencies(behaviour plug_in)
endif()

add_program(random "random/[d-z]* ${child} stress/subjects")
target_link_libraries(random PRIVATE drover::drover)
