# tq_folder(NAME [LIBRARY...]) compiles every source below the current folder into tq_NAME.
#
# Folders are object libraries because extensions register themselves from static initializers, which a linker
# would drop from an archive. Link `tq_all` to get every folder.
add_library(tq_all INTERFACE)

# The standard headers take longer to parse than most sources do, so they are parsed once.
file(CONFIGURE OUTPUT standard_headers.cc CONTENT "// CMake wants a source for the precompiled headers.\n")
add_library(tq_standard_headers OBJECT ${PROJECT_BINARY_DIR}/standard_headers.cc)
target_link_libraries(tq_standard_headers PRIVATE fmt::fmt Threads::Threads)
target_precompile_headers(tq_standard_headers PRIVATE
  <algorithm> <array> <atomic> <charconv> <chrono> <cmath> <deque> <functional> <map> <memory> <memory_resource> <mutex>
  <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)

function(tq_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(tq_${name} OBJECT ${sources})
  target_include_directories(tq_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tq_${name} PUBLIC fmt::fmt Threads::Threads ${ARGN})
  target_precompile_headers(tq_${name} REUSE_FROM tq_standard_headers)
  target_link_libraries(tq_all INTERFACE tq_${name} $<TARGET_OBJECTS:tq_${name}>)
endfunction()

# For a target that never touches a packet or a row: a release spends less time on optimizing it.
function(tq_runs_once target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
endfunction()
