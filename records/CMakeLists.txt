find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

tq_folder(records PkgConfig::zstd PkgConfig::lz4)
target_include_directories(tq_records SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
