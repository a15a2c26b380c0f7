// A file that appears whole or not at all: commit() puts it in place of any earlier one, and without that nothing is
// left of it. A path that ends in `.zst` is compressed. Stdout, pipes and devices are written directly.
#pragma once

#include <string>

#include "base/byte_writer.h"
#include "base/descriptor.h"

namespace tq {

struct OutputFileOptions {
  size_t buffer_size = 128 << 10;
  // For a live run, whose output cannot be made again: it grows as PATH.part, which stays if the run fails.
  bool is_visible = false;
  bool is_verbatim = false;  // never compressed
  bool is_named = false;     // it has a hidden name from the start, so that it can be detached
};

class OutputFile final : public ByteWriter {
 public:
  // "-" is stdout. Once descriptors run short, further files have a hidden name, and are opened for each write.
  // Throws RunError.
  explicit OutputFile(std::string path, const OutputFileOptions& options = {});
  ~OutputFile() override;

  // Writes everything out, which is the step that can fail for lack of space. More may still be appended.
  void complete();
  void commit();
  bool overwrite(size_t offset, std::string_view bytes) override;

  // A complete file that is not yet in its place.
  struct Draft {
    std::string name;
    std::string target;
  };
  // Completes a file that `is_named`, and leaves it to the caller to rename or remove. The name is empty if there is
  // nothing to do.
  Draft detach();

  const std::string& path() const { return path_; }
  // Whether it is a pipe whose reader has left. What is written then goes nowhere.
  bool is_abandoned() const { return is_abandoned_; }

 private:
  void create_draft(bool is_named);
  void deliver(std::string_view bytes) override;
  void write_all(std::string_view bytes);

  std::string path_;
  std::string target_;  // the path with symbolic links resolved; empty if there is nothing to commit
  std::string draft_;   // the name that it has until then, if it has one
  Descriptor descriptor_;
  bool is_compressed_;
  bool is_visible_;
  bool is_empty_ = true;
  bool is_abandoned_ = false;
};

// Creates the folders above a file. Throws RunError.
void make_parent_folders(const std::string& path);

// One zstd frame, with a checksum. The result is valid until this thread's next call.
std::string_view compress_frame(std::string_view bytes, int level = 3);

}  // namespace tq
