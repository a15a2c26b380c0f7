// A result that goes to one file.
#include "output/destination.h"

namespace tq {
namespace {

class FileSink final : public SinkDestination {
 public:
  FileSink(const std::string& path, const OutputFileOptions& options, const WriterFactory& make_writer)
      : file_(path, options), writer_(make_writer(file_)) {}

  void write(std::span<const Column> columns, Rows rows) override { writer_->write(columns, rows); }
  std::unique_ptr<ResultWriter> row_writer(ByteWriter& out) const override { return writer_->row_writer(out); }
  void write_printed(std::string_view text) override { file_.append(text); }
  void flush() override {
    writer_->flush();
    file_.flush();
  }
  bool is_abandoned() const override { return file_.is_abandoned(); }

  void complete() override {
    writer_->finish();
    file_.complete();
  }
  void commit() override { file_.commit(); }

 private:
  OutputFile file_;
  std::unique_ptr<ResultWriter> writer_;
};

}  // namespace

std::unique_ptr<SinkDestination> open_file_sink(const std::string& path, const OutputFileOptions& options,
                                                const WriterFactory& make_writer) {
  return std::make_unique<FileSink>(path, options, make_writer);
}

}  // namespace tq
