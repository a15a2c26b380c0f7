// Inputs that are rows: those of -r, and each `source`.
#pragma once

#include "lang/bind/env.h"

namespace tq {

// Finds the columns of -r, if it names rows, and of each source that the programs declare.
void find_row_inputs(Compilation& compilation, std::deque<Program>& programs);
// What the pipelines start from, given all that the run reads: the rows of -r, or its packets without any source's
// rows.
Stream main_input(Stream records, const Env& env);
Stream source_rows(const Declaration& source, Stream records, const Env& env);
// Once the graph is whole: gives the columns that it reads their places, and checks that rows have the time it needs.
void finish_row_inputs(Compilation& compilation);
// Lines to add to an error's message, for each column that it shows and whose type could not be told.
std::string notes_on_columns(std::string_view message, const Compilation& compilation);

}  // namespace tq
