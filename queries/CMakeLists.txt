# Builds every .tq file below this folder into the program.
file(GLOB_RECURSE queries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.tq)
list(TRANSFORM queries REPLACE "\\.tq$" "")
list(SORT queries)

set(entries "")
foreach(name ${queries})
  file(READ ${name}.tq text)
  string(APPEND entries "    {\"${name}\", R\"query(${text})query\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.tq)
endforeach()
file(CONFIGURE OUTPUT shipped_queries.inc CONTENT "@entries@" @ONLY)

tq_folder(queries)
target_include_directories(tq_queries PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
