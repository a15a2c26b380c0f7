find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
# libmicrohttpd is loaded when it is first needed, so only its header is wanted here.
find_path(MICROHTTPD_INCLUDE_DIR microhttpd.h REQUIRED)

tq_folder(output)
target_include_directories(tq_output SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR} ${MICROHTTPD_INCLUDE_DIR})
