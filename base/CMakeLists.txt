tq_folder(base PkgConfig::xxhash PkgConfig::zstd PkgConfig::lz4)
