# Cross-builds the consumer project, and on request the behaviour tests.
# run.sh drives it.
cmake_minimum_required(VERSION 3.20)
project(platforms C CXX)

set(CMAKE_CXX_STANDARD 20)
set(root "${PROJECT_SOURCE_DIR}/../..")

# The warnings of these two are not ours to mend.
set(own_flags "${CMAKE_CXX_FLAGS}")
string(APPEND CMAKE_CXX_FLAGS " -w")
set(ABSL_PROPAGATE_CXX_STD ON)
set(BUILD_TESTING OFF)
set(gtest_disable_pthreads ${WIN32})
add_subdirectory("${SOURCES}/abseil" abseil EXCLUDE_FROM_ALL)
add_subdirectory("${SOURCES}/googletest" googletest EXCLUDE_FROM_ALL)
set(CMAKE_CXX_FLAGS "${own_flags}")

include_directories(SYSTEM "${SOURCES}/abseil")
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
add_compile_definitions(DROVER_ALLOW_UNSAFE_COROUTINES)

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
  "scheduler/executor_*_test"
  "scheduler/algorithms_test scheduler/join_test scheduler/task_group_test"
  "scheduler/timer*_test"
  "scheduler/thread_pool_test scheduler/strand_test scheduler/sizing_test"
  "scheduler/monitoring_test scheduler/task_options_test"
  "scheduler/composition/[b-j]*_test scheduler/composition/wait*_test scheduler/composition/rig")
target_link_libraries(behaviour PRIVATE drover::drover gmock_main)

add_program(random "random/[d-z]* ${child} stress/subjects")
target_link_libraries(random PRIVATE drover::drover absl::flags_parse)
