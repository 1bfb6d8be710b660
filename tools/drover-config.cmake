include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/drover-targets.cmake")
