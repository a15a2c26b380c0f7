find_package(BISON 3.6 REQUIRED)
find_package(FLEX 2.6 REQUIRED)
bison_target(grammar syntax/grammar.y ${CMAKE_CURRENT_BINARY_DIR}/grammar.cc
  DEFINES_FILE ${CMAKE_CURRENT_BINARY_DIR}/grammar.h COMPILE_FLAGS "-Wall -Wno-precedence -Werror --no-lines")
flex_target(scanner syntax/scanner.l ${CMAKE_CURRENT_BINARY_DIR}/scanner.cc COMPILE_FLAGS --noline)
add_flex_bison_dependency(scanner grammar)

tq_folder(lang)
set(generated ${BISON_grammar_OUTPUTS} ${FLEX_scanner_OUTPUTS})
target_sources(tq_lang PRIVATE ${generated})
target_include_directories(tq_lang SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
tq_runs_once(tq_lang)
