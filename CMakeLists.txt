cmake_minimum_required(VERSION 3.22)
project(tq VERSION 0.1.0 DESCRIPTION "A stream-query DBMS for network traffic" LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/options.cmake)
include(cmake/dependencies.cmake)
include(cmake/folder.cmake)

# Of the copies of an inline function the linker keeps the first, so the folders that are optimized less come last.
foreach(folder base types functions protocols connections records plan executor capture output
               lang optimizer queries engine cli)
  add_subdirectory(${folder})
endforeach()
if(TQ_PYTHON)
  add_subdirectory(python)
endif()

# A Python wheel holds only the module and the command.
if(NOT SKBUILD)
  include(cmake/sample.cmake)
  include(cmake/install.cmake)
  enable_testing()
  add_subdirectory(tests)
endif()
