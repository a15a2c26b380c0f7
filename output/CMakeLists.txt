find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

tq_folder(output)
target_include_directories(tq_output SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
