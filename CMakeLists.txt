cmake_minimum_required(VERSION 3.22)
project(tq VERSION 0.1.0 DESCRIPTION "A stream-query DBMS for network traffic" LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/options.cmake)
include(cmake/dependencies.cmake)
include(cmake/folder.cmake)
include(cmake/sample.cmake)
enable_testing()

foreach(folder base types plan lang optimizer executor capture output queries engine cli tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
target_link_libraries(tq_types PUBLIC ${CCTZ_LIBRARY})
