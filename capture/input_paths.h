// The files that -r names.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace tq {

struct RowInput;

// A pipe that is open already, and what has been read of it.
struct PeekedStream {
  Descriptor descriptor;
  std::string bytes;
};

struct InputPath {
  std::string path;
  bool is_stream = false;  // stdin, a FIFO or a device: it can be opened only once
  bool is_in_folder = false;
  uint64_t size = 0;
  std::shared_ptr<PeekedStream> peeked;
  const RowInput* rows = nullptr;
};

// Expands globs and folders, each in natural order (`cap2` before `cap10`), leaving out indexes and, in folders,
// hidden and unfinished files. Throws RunError for an argument that names nothing. Anything else in a folder that
// it passes over is told to `warn`.
std::vector<InputPath> expand_input_paths(const std::vector<std::string>& arguments,
                                          const std::function<void(const std::string&)>& warn = {});

}  // namespace tq
