cmake_minimum_required(VERSION 3.20)
project(consumer CXX)

if(DROVER_SOURCE)
  add_subdirectory("${DROVER_SOURCE}" drover)
else()
  find_package(drover 0.1 REQUIRED)
endif()

add_executable(main main.cc)
if(NOT MSVC)
  target_compile_options(main PRIVATE -Wall -Wextra -Wshadow -Wconversion -Werror)
endif()
target_link_libraries(main PRIVATE drover::drover)
