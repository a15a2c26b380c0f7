# The unit tests are built by the first test, so that a plain build stays short.
find_package(Catch2 2 QUIET)
if(Catch2_FOUND)
  file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
  add_executable(tq_unit_tests EXCLUDE_FROM_ALL ${unit_sources})
  target_link_libraries(tq_unit_tests PRIVATE tq_all Catch2::Catch2)
  target_compile_options(tq_unit_tests PRIVATE -O0)
  set_source_files_properties(unit/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_test(NAME build_unit COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target tq_unit_tests)
  add_test(NAME unit COMMAND tq_unit_tests)
  set_tests_properties(build_unit PROPERTIES FIXTURES_SETUP unit_tests RUN_SERIAL ON)
  set_tests_properties(unit PROPERTIES FIXTURES_REQUIRED unit_tests)
else()
  message(STATUS "Only for the tests: Catch2 2.x is missing, so the unit tests are left out; ./setup test installs it")
endif()

# The first Python that has pytest, which need not be the first on the path.
foreach(python ${Python3_EXECUTABLE} /usr/bin/python3)
  execute_process(COMMAND ${python} -c "import pytest" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT failed AND NOT TQ_TEST_PYTHON)
    set(TQ_TEST_PYTHON ${python})
  endif()
endforeach()
if(NOT TQ_TEST_PYTHON)
  message(STATUS "Only for the tests: pytest is missing; ./setup test installs it")
  set(TQ_TEST_PYTHON python3)
endif()

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "test_|\\.py$" "" name ${script})
  add_test(NAME ${name} COMMAND ${TQ_TEST_PYTHON} -m pytest tests/${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "TQ=$<TARGET_FILE:tq>;TQ_SANITIZE=${TQ_SANITIZE};TQ_COVERAGE=${TQ_COVERAGE};PYTHONDONTWRITEBYTECODE=1")
endforeach()

# The longest start first, so that no core is left idle at the end.
set_tests_properties(model cases conformance shared_checks PROPERTIES COST 100)
# Their traffic is real, so a receiver that waits for a core really does slow a transfer, or drop a packet.
set_tests_properties(tcp_health command/live PROPERTIES RUN_SERIAL ON)

add_subdirectory(extension)
add_subdirectory(fuzz)
set_tests_properties(fuzz/replay PROPERTIES FIXTURES_REQUIRED fuzz_program)
