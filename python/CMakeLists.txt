find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_engine NB_SUPPRESS_WARNINGS engine_module.cc)
target_link_libraries(_engine PRIVATE tq_all)
target_link_options(_engine PRIVATE -Wl,-Bsymbolic-functions)

if(SKBUILD)
  install(TARGETS _engine LIBRARY DESTINATION tq)
  install(TARGETS tq RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # The package as the tests import it.
  set_target_properties(_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tq)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tq/*.py)
  foreach(module ${modules})
    configure_file(${module} ${module} COPYONLY)
  endforeach()
endif()
