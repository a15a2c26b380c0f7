# The command with the extensions of docs/extensions.md, whose examples run it.
add_executable(tq-extended sensor.cc $<TARGET_OBJECTS:tq>)
target_link_libraries(tq-extended PRIVATE tq_all)
