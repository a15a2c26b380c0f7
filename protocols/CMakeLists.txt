# Builds every .tq file below this folder into the program, as the protocol of its name.
file(GLOB_RECURSE declarations CONFIGURE_DEPENDS *.tq)
set(entries "")
foreach(path ${declarations})
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND entries "    {\"${name}\", R\"declaration(${text})declaration\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
file(CONFIGURE OUTPUT declarations.inc CONTENT "@entries@" @ONLY)

find_package(ZLIB REQUIRED)
tq_folder(protocols ZLIB::ZLIB PkgConfig::zstd)
target_include_directories(tq_protocols PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
