// Hints for command lines that are written as for tshark or tcpdump, or in the wrong order.
#pragma once

#include "cli/arguments.h"

namespace tq::cli {

std::string_view hint_for_unknown_flag(int letter);

// Throws UsageError if a word of `tq run` is clearly neither a query nor an input.
void refuse_stray_word(const std::string& word, const Arguments& so_far);

}  // namespace tq::cli
