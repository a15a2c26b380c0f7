tq_folder(base PkgConfig::xxhash PkgConfig::zstd PkgConfig::lz4)

# OpenSSL is loaded when it is first needed, so only its headers are wanted here.
pkg_check_modules(libcrypto REQUIRED libcrypto>=3)
target_link_libraries(tq_base PUBLIC ${CMAKE_DL_LIBS})
