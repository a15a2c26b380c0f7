# The sample capture that the README and the manual use: sample.pcap, beside the program.
find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_custom_command(OUTPUT sample.pcap
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/make_sample.py sample.pcap
    DEPENDS tests/make_sample.py)
  add_custom_target(sample ALL DEPENDS sample.pcap)
endif()
