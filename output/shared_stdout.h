// Results that share stdout.
//
// The first is written as it comes, and the others wait in a temporary file, so that each is one block. When the input
// pauses, as a live one does, all that have rows are written, each block after its name and heading. On a terminal,
// previews are drawn below everything else and erased before more is written.
#pragma once

#include <chrono>

#include "output/destination.h"

namespace tq {

class SharedStdout final : public Destination {
 public:
  struct Options {
    size_t buffer_size = 128 << 10;  // of each result
    std::string temp_dir;
    std::chrono::milliseconds patience{0};  // before a pause in the input splits the blocks
    size_t terminal_height = 0;
    std::function<void()> before_terminal_output;
  };

  explicit SharedStdout(Options options);
  ~SharedStdout() override;

  // `title` is written before each block of its rows. The sink lives as long as this does.
  Sink& add(std::string title, WriterFactory make_writer);
  // For text around all the results.
  void write(std::string_view text);

  void complete() override;
  void commit() override {}

 private:
  class Section;

  void flush_sections();
  void erase_preview();
  void draw_preview();
  // Returns the offset at which the bytes were put in the temporary file.
  uint64_t spool(std::string_view bytes);
  std::string unspool(uint64_t offset, size_t size) const;

  Options options_;
  OutputFile out_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::vector<std::unique_ptr<Section>> sections_;
  const Section* last_written_ = nullptr;
  Descriptor spool_;
  uint64_t spool_size_ = 0;
  size_t preview_lines_ = 0;
};

}  // namespace tq
