find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
# CivetWeb is loaded when it is first needed, so only its header is wanted here.
find_path(CIVETWEB_INCLUDE_DIR civetweb.h REQUIRED)

tq_folder(output)
target_include_directories(tq_output SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR} ${CIVETWEB_INCLUDE_DIR})
