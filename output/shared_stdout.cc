#include "output/shared_stdout.h"

#include <fcntl.h>
#include <fmt/core.h>

namespace tq {

class SharedStdout::Section final : public Sink, private ByteWriter {
 public:
  Section(SharedStdout& shared, std::string title, WriterFactory make_writer)
      : ByteWriter(shared.options_.buffer_size),
        shared_(shared),
        title_(std::move(title)),
        make_writer_(std::move(make_writer)),
        is_passing_(shared.sections_.empty()),
        writer_(make_writer_(*this)) {}

  void write(std::span<const Column> columns, Rows rows) override {
    if (is_previewing_ && !is_passing_ && preview_.size() > kLongestPreview) {
      // Too long to draw, and it may be the final result: from here on it is kept like any other.
      spooled_.emplace_back(shared_.spool(preview_), preview_.size());
      is_previewing_ = false;
    }
    has_new_rows_ |= !rows.empty();
    writer_->write(columns, rows);
  }
  std::unique_ptr<ResultWriter> row_writer(ByteWriter& out) const override { return writer_->row_writer(out); }
  void write_printed(std::string_view text) override {
    has_new_rows_ = true;
    append(text);
  }
  void begin_preview() override {
    is_passing_ = false;
    is_previewing_ = true;
    ByteWriter::flush();
    preview_.clear();
    spooled_.clear();
    writer_ = make_writer_(*this);
  }
  void flush() override {
    if (this == shared_.sections_.back().get()) shared_.flush_sections();
  }
  bool is_abandoned() const override { return shared_.out_.is_abandoned(); }

  // Writes its rows so far to stdout, unless they are a preview or, if not `may_interrupt`, would split a block.
  void catch_up(bool may_interrupt) {
    if (!std::exchange(has_new_rows_, false) && shared_.sections_.size() > 1) return;
    if (is_previewing_ || !preview_.empty()) {
      writer_->flush();
      ByteWriter::flush();
    } else if (may_interrupt || is_passing_) {
      writer_->flush();
      pass_on();
    } else {
      has_new_rows_ = true;
    }
  }
  void finish() {
    if (is_previewing_ && !preview_.empty()) spooled_.emplace_back(shared_.spool(preview_), preview_.size());
    is_previewing_ = false;
    pass_on();
    is_passing_ = true;
    writer_->finish();
    release();
    if (!has_written_) emit({});
  }
  std::string preview() const { return preview_.empty() ? "" : title_ + preview_; }

 private:
  static constexpr size_t kLongestPreview = 256 << 10;

  void deliver(std::string_view bytes) override {
    if (is_previewing_) {
      preview_ += bytes;
    } else if (is_passing_) {
      emit(bytes);
    } else {
      spooled_.emplace_back(shared_.spool(bytes), bytes.size());
    }
  }

  void pass_on() {
    for (const auto& [offset, size] : std::exchange(spooled_, {})) emit(shared_.unspool(offset, size));
    const bool was_passing = std::exchange(is_passing_, true);
    ByteWriter::flush();
    is_passing_ = was_passing;
  }

  void emit(std::string_view bytes) {
    const Options& options = shared_.options_;
    if (options.terminal_height > 0 && options.before_terminal_output) options.before_terminal_output();
    shared_.erase_preview();
    if (shared_.last_written_ != this) {
      // A title that starts with a blank line needs none at the top.
      shared_.write(std::string_view(title_).substr(!shared_.last_written_ && title_.starts_with('\n')));
      if (has_written_) shared_.write(writer_->heading());
      shared_.last_written_ = this;
    }
    has_written_ = true;
    shared_.out_.write_through(bytes);
  }

  SharedStdout& shared_;
  std::string title_;
  WriterFactory make_writer_;
  bool is_passing_;  // its bytes go straight to stdout
  bool is_previewing_ = false;
  bool has_new_rows_ = false;
  bool has_written_ = false;
  std::string preview_;
  std::vector<std::pair<uint64_t, size_t>> spooled_;
  std::unique_ptr<ResultWriter> writer_;
};

SharedStdout::SharedStdout(Options options) : options_(std::move(options)), out_("-") {}
SharedStdout::~SharedStdout() = default;

Sink& SharedStdout::add(std::string title, WriterFactory make_writer) {
  return *sections_.emplace_back(std::make_unique<Section>(*this, std::move(title), std::move(make_writer)));
}

void SharedStdout::write(std::string_view text) { out_.append(text); }

void SharedStdout::flush_sections() {
  const bool may_interrupt = std::chrono::steady_clock::now() - start_ >= options_.patience;
  for (const auto& section : sections_) section->catch_up(may_interrupt);
  draw_preview();
  out_.flush();
}

void SharedStdout::complete() {
  erase_preview();
  for (const auto& section : sections_) section->finish();
  out_.flush();
}

void SharedStdout::erase_preview() {
  if (preview_lines_ > 0) write(fmt::format("\r\x1b[{}A\x1b[J", std::exchange(preview_lines_, 0)));
}

void SharedStdout::draw_preview() {
  std::string text;
  for (const auto& section : sections_) text += section->preview();
  erase_preview();
  size_t end = 0;
  for (; preview_lines_ + 1 < options_.terminal_height && text.find('\n', end) != std::string::npos; ++preview_lines_) {
    end = text.find('\n', end) + 1;
  }
  // Lines must not wrap, or erasing would miscount them.
  if (end > 0) write(fmt::format("\x1b[?7l{}\x1b[?7h", text.substr(0, end)));
}

uint64_t SharedStdout::spool(std::string_view bytes) {
  if (!spool_) {
    std::string name = options_.temp_dir + "/tq-XXXXXX";
    spool_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!spool_) throw file_error(options_.temp_dir, "create a temporary file");
    unlink(name.c_str());
  }
  const uint64_t offset = spool_size_;
  while (!bytes.empty()) {
    const ssize_t count = ::write(spool_.get(), bytes.data(), bytes.size());
    if (count < 0) throw file_error(options_.temp_dir, "write a temporary file");
    bytes.remove_prefix(count);
    spool_size_ += count;
  }
  return offset;
}

std::string SharedStdout::unspool(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  if (pread(spool_.get(), bytes.data(), size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size)) {
    throw file_error(options_.temp_dir, "read a temporary file");
  }
  // A live run never ends, so what has been read is freed.
  fallocate(spool_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
  return bytes;
}

}  // namespace tq
