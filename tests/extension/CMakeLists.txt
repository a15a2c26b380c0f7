# The command with the extensions of docs/extensions.md, whose examples run it.
add_executable(tq-extended sensor.cc released_headers.cc $<TARGET_OBJECTS:tq>)
target_link_libraries(tq-extended PRIVATE tq_all)
# Each must compile with only the headers that it names.
set_target_properties(tq-extended PROPERTIES UNITY_BUILD OFF)
