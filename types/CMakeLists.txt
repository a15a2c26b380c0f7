pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
tq_folder(types PkgConfig::re2)
