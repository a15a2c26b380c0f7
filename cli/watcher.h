// A thread that attends a run while it lasts: it takes the signals, and draws the progress bar.
//
// SIGINT and SIGTERM cancel the run, and a second one ends the process. SIGUSR1 prints the report so far, and
// SIGHUP makes a live run read its tables again.
#pragma once

#include <atomic>
#include <thread>

#include "engine/tq.h"

namespace tq::cli {

// Keeps a SIGHUP for the Watcher, so that one that comes while a live run's queries are compiled does not end it.
void hold_hangups();

class Watcher {
 public:
  // Make it before any other thread, so that they all leave the signals to it.
  Watcher(Run& run, bool shows_progress);
  ~Watcher();

 private:
  void watch();

  Run& run_;
  bool shows_progress_;
  std::atomic<bool> is_done_ = false;
  std::thread thread_;
};

}  // namespace tq::cli
