pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
tq_folder(functions PkgConfig::re2)

pkg_check_modules(maxminddb IMPORTED_TARGET libmaxminddb)
if(maxminddb_FOUND)
  target_link_libraries(tq_functions PUBLIC PkgConfig::maxminddb)
  target_compile_definitions(tq_functions PRIVATE TQ_HAVE_MAXMINDDB)
endif()

# It is loaded when it is first needed, so only its header is wanted here.
pkg_check_modules(libpsl REQUIRED libpsl)
