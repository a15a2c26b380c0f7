# `cmake --install`, and the .deb that `cpack` makes.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The C++ interface: libtq, which users link as tq::tq.
add_library(tq_shared SHARED $<TARGET_OBJECTS:tq_engine>)
target_link_libraries(tq_shared PRIVATE tq_all)
target_compile_features(tq_shared PUBLIC cxx_std_20)
target_include_directories(tq_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tq>)
target_link_options(tq_shared PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(tq_shared PROPERTIES OUTPUT_NAME tq EXPORT_NAME tq VERSION ${PROJECT_VERSION} SOVERSION 0
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

install(TARGETS tq)
install(TARGETS tq_shared EXPORT tq)
install(FILES engine/tq.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tq/engine)
install(FILES base/arrow_abi.h base/error.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tq/base)
install(EXPORT tq NAMESPACE tq:: FILE tq-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tq)
write_basic_package_version_file(tq-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tq-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tq)

# The program prints its own man page and completion.
function(tq_install_help topic folder name)
  add_custom_command(OUTPUT help/${name} COMMAND ${CMAKE_COMMAND} -E make_directory help
                     COMMAND tq help ${topic} > help/${name} DEPENDS tq)
  add_custom_target(help_${topic} ALL DEPENDS help/${name})
  install(FILES ${PROJECT_BINARY_DIR}/help/${name} DESTINATION ${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  tq_install_help(man ${CMAKE_INSTALL_MANDIR}/man1 tq.1)
  tq_install_help(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions tq)
  tq_install_help(zsh ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions _tq)
endif()
install(DIRECTORY editors/vim/ DESTINATION ${CMAKE_INSTALL_DATADIR}/vim/vimfiles)
install(DIRECTORY editors/vscode DESTINATION ${CMAKE_INSTALL_DATADIR}/tq)
install(FILES ${PROJECT_BINARY_DIR}/sample.pcap DESTINATION ${CMAKE_INSTALL_DATADIR}/tq OPTIONAL)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tq project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "tq runs queries over packet captures and live interfaces,\nin one pass and within a memory limit.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS tzdata)
include(CPack)
