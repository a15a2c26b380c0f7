# Only OpenSSL's headers are needed here: base/crypto.cc loads the library.
pkg_check_modules(libcrypto REQUIRED libcrypto>=3)
tq_folder(base PkgConfig::xxhash PkgConfig::zstd PkgConfig::lz4 ${CMAKE_DL_LIBS})
target_include_directories(tq_base SYSTEM PUBLIC ${libcrypto_INCLUDE_DIRS})
