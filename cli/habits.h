// Hints for command lines that are written as for tshark or tcpdump, or in the wrong order.
#pragma once

#include "cli/arguments.h"

namespace tq::cli {

std::string_view hint_for_unknown_flag(int letter);

// Throws UsageError if a word of `tq run` is clearly neither a query nor an input.
void refuse_stray_word(const std::string& word, const Arguments& so_far);
// Warns if a time is a small number, which counts from 1970 and not from the first packet.
void warn_of_early_time(std::string_view flag, const std::string& time, std::string_view comparison);

}  // namespace tq::cli
