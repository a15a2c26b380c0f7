# Compiler settings shared by every target.
option(TQ_WERROR "Treat warnings as errors" OFF)
option(TQ_PYTHON "Build the Python package" OFF)
option(TQ_FUZZ "Link the fuzz targets with libFuzzer; needs Clang" OFF)
option(TQ_COVERAGE "Count the lines that run; needs GCC" OFF)
set(TQ_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A release compiles each folder as one source, which takes less than half as long.
if(NOT DEFINED CMAKE_UNITY_BUILD AND CMAKE_BUILD_TYPE STREQUAL "Release")
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# The same objects make the command, the shared library and the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)

# Loops marked `omp simd` are vectorized. It needs no OpenMP library.
add_compile_options(-fopenmp-simd)

# Some libraries ask for this, and a precompiled header serves only sources that are compiled as it was.
add_compile_options(-pthread)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(TQ_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports these falsely inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # The per-packet code joins conditions with & and | so that they take no branch. A loop that cannot be vectorized, as
  # under a sanitizer, is still right.
  add_compile_options(-Wno-bitwise-instead-of-logical -Wno-bitwise-conditional-parentheses -Wno-pass-failed)
endif()
if(TQ_SANITIZE)
  add_compile_options(-fsanitize=${TQ_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TQ_SANITIZE})
endif()
if(TQ_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
if(TQ_COVERAGE)
  # Every run merges all counters into their files as it exits, and most of them would be the standard library's.
  add_compile_options(--coverage -fprofile-exclude-files=^/usr/)
  add_link_options(--coverage)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
