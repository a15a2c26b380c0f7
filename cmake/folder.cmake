# tq_folder(NAME [LIBRARY...]) compiles every source below the current folder into tq_NAME.
#
# Folders are object libraries because extensions register themselves from static initializers, which a linker
# would drop from an archive. Link `tq_all` to get every folder.
add_library(tq_all INTERFACE)

function(tq_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(tq_${name} OBJECT ${sources})
  target_include_directories(tq_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tq_${name} PUBLIC fmt::fmt Threads::Threads ${ARGN})
  target_link_libraries(tq_all INTERFACE tq_${name} $<TARGET_OBJECTS:tq_${name}>)
endfunction()
