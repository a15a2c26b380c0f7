# One program holds every target, and $TQ_FUZZ_TARGET chooses. Without libFuzzer it replays the files that it is given.
file(GLOB fuzz_sources CONFIGURE_DEPENDS support.cc targets/*.cc)
add_executable(tq_fuzz EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(tq_fuzz PRIVATE tq_all)
target_compile_definitions(tq_fuzz PRIVATE TQ_IS_FUZZING=$<BOOL:${TQ_FUZZ}>)
if(TQ_FUZZ)
  target_link_options(tq_fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(tq_fuzz PRIVATE replay.cc)
  target_compile_options(tq_fuzz PRIVATE -O0)
endif()

add_test(NAME build_fuzz COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target tq_fuzz)
set_tests_properties(build_fuzz PROPERTIES FIXTURES_SETUP fuzz_program RUN_SERIAL ON)
