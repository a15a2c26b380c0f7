file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(tq ${sources})
target_link_libraries(tq PRIVATE tq_all)
tq_runs_once(tq)
