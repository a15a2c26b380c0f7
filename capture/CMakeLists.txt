pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
find_package(ZLIB REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(BZip2 REQUIRED)

tq_folder(capture PkgConfig::pcap PkgConfig::zstd PkgConfig::lz4 PkgConfig::xxhash ZLIB::ZLIB LibLZMA::LibLZMA
          BZip2::BZip2)
