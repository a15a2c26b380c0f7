// Stderr, which messages share with the progress bar. All are thread-safe.
#pragma once

#include <string>

namespace tq::cli {

// Control characters other than line ends and tabs are escaped: a message may quote a file's name or its bytes.
void print_message(std::string_view text);
void print_warning(const std::string& message);
void show_progress(const std::string& line);
// Erases the bar, and shows it no more.
void end_progress();

}  // namespace tq::cli
