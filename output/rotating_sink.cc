// A live result in a file for each period of the wall clock. A row goes to the period in which it is written, so a
// connection that lasts for days holds no file open.
#include "base/saturate.h"
#include "base/wall_clock.h"
#include "output/destination.h"
#include "output/path_pattern.h"

namespace tq {
namespace {

class RotatingSink final : public SinkDestination {
 public:
  RotatingSink(const std::string& path, int64_t period, TimeZone zone, const OutputFileOptions& options,
               WriterFactory make_writer, OnRotated on_rotated)
      : stem_(path.substr(0, path.rfind('.') + 1)),
        extension_(path.substr(path.rfind('.'))),
        period_(period),
        zone_(std::move(zone)),
        options_(options),
        make_writer_(std::move(make_writer)),
        on_rotated_(std::move(on_rotated)) {
    rotate_if_due();
  }

  void write(std::span<const Column> columns, Rows rows) override {
    rotate_if_due();
    file_->write(columns, rows);
  }
  void flush() override {
    rotate_if_due();
    file_->flush();
  }
  void complete() override { file_->complete(); }
  void commit() override {
    file_->commit();
    if (on_rotated_) on_rotated_(path_);
  }

 private:
  void rotate_if_due() {
    const int64_t now = wall_clock_now();
    if (now < ends_) return;
    if (file_) {
      file_->complete();
      commit();
    }
    const int64_t offset = zone_.offset_at(now);
    const int64_t start = floor_to(now + offset, period_) - offset;
    ends_ = saturated_add(start, period_);
    const Column time{type_of(Kind::Time), &start};
    std::string name;
    PathPattern("{ts}", {{"ts", time.type}}, zone_).expand({&time, 1}, 0, name);
    path_ = unused_path(stem_ + name + extension_);
    file_ = open_file_sink(path_, options_, make_writer_);
  }

  const std::string stem_;
  const std::string extension_;
  const int64_t period_;
  const TimeZone zone_;
  const OutputFileOptions options_;
  const WriterFactory make_writer_;
  const OnRotated on_rotated_;
  std::string path_;
  std::unique_ptr<SinkDestination> file_;
  int64_t ends_ = kLongAgo;
};

}  // namespace

std::unique_ptr<SinkDestination> open_rotating_sink(const std::string& path, int64_t period, const TimeZone& zone,
                                                    const OutputFileOptions& options, WriterFactory make_writer,
                                                    OnRotated on_rotated) {
  return std::make_unique<RotatingSink>(path, period, zone, options, std::move(make_writer), std::move(on_rotated));
}

std::string rotating_pattern(const std::string& path) { return std::string(path).insert(path.rfind('.'), ".{ts}"); }

}  // namespace tq
