// A look at the start of an input, before the run that reads it.
#pragma once

#include "capture/bytes/input_file.h"
#include "capture/input_paths.h"

namespace tq {

// What it reads of a pipe is left in the input's `peeked`, for the run or another look.
class InputStart {
 public:
  // Throws RunError.
  InputStart(InputPath& input, const StopSignal& stop);
  InputStart(const InputStart&) = delete;
  ~InputStart();

  // Up to `size` bytes, decompressed. It waits for a pipe until there are that many, or `suffices` holds for those that
  // have come and no more come for a moment.
  const std::string& read(size_t size, bool (*suffices)(std::string_view) = nullptr);
  bool is_whole() const { return is_whole_; }
  const std::string& name() const { return file_.name(); }

 private:
  void decode(std::string_view stored, size_t size);

  InputPath& input_;
  Report unheard_;
  InputFile file_;
  std::string text_;
  bool is_whole_ = false;
};

}  // namespace tq
