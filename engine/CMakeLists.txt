tq_folder(engine)
target_compile_definitions(tq_engine PRIVATE TQ_VERSION="${PROJECT_VERSION}")
tq_runs_once(tq_engine)
