// Decides where each result goes, and in which format, before anything is opened.
#pragma once

#include "engine/compiled.h"
#include "output/style.h"

namespace tq {

struct Route {
  const Result* result = nullptr;
  std::string path;           // "-" for stdout; empty for RunOptions::on_batch
  Presentation presentation;  // for rows
  bool is_folder = false;     // of extracted files
  int64_t period = 0;         // after which its file is rotated; 0 for never

  // Whether a live run completes its files one after another.
  bool rotates() const;
};

// Throws UsageError if the options and the results do not fit together.
std::vector<Route> plan_routes(const Query::Compiled& query, const RunOptions& options);

struct TerminalSize {
  size_t width = 0;
  size_t height = 0;
};
// Of stdout; zero if that is no terminal.
TerminalSize terminal_size();

}  // namespace tq
