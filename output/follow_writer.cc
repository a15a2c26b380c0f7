// Conversations for `tq follow`. What the client sent is marked `>`, and what the server sent `<`.
//
// The columns are the conversation's title, whether the client sent the row's bytes, how many are missing just before
// them, and the bytes. The rows of one conversation come together.
#include <fmt/core.h>

#include "output/readable_text.h"
#include "output/writers.h"
#include "types/escape.h"
#include "types/readable.h"

namespace tq {
namespace {

class FollowWriter final : public ResultWriter {
 public:
  FollowWriter(const Style& style, ByteWriter& out) : style_(style), out_(out) {}

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) {
      const std::string_view title = columns[0].as<Bytes>()[row].text();
      const bool is_client = columns[1].as<bool>()[row];
      const int64_t missed = columns[2].as<int64_t>()[row];
      if (title != title_ || is_client != is_client_ || missed || title.starts_with("udp")) end_run();
      if (title != title_) start_conversation(title);
      is_client_ = is_client;
      if (missed) mark_gap(missed);
      add(columns[3].as<Bytes>()[row].text());
    }
  }

  void finish() override {
    end_run();
    if (title_.empty()) style_.warn("no conversation that was picked carries data");
  }

 private:
  static constexpr size_t kLongestLine = 64 << 10;

  void start_conversation(std::string_view title) {
    if (style_.data != DataStyle::Raw)
      out_.append((title_.empty() ? "" : "\n") + colored(style_, "1", "== " + escaped(title)) + '\n');
    title_ = title;
    offsets_ = {};
  }

  void mark_gap(int64_t missed) {
    const std::string gap = fmt::format("{} byte{} missing", readable_count(missed), missed == 1 ? "" : "s");
    if (style_.data == DataStyle::Raw) {
      style_.warn(fmt::format("{}: {} at byte {} of the {}'s", title_, gap, offsets_[is_client_],
                              is_client_ ? "client" : "server"));
    } else {
      out_.append(colored(style_, "1;33", fmt::format("{}! {}", is_client_ ? '>' : '<', gap)) + '\n');
    }
    offsets_[is_client_] += missed;
  }

  // A line is held back until it is whole, so that the text does not depend on how the segments were cut.
  void add(std::string_view data) {
    if (style_.data == DataStyle::Raw) {
      offsets_[is_client_] += data.size();
      return out_.append(data);
    }
    held_ += data;
    std::string_view rest = held_;
    while (true) {
      const size_t end = style_.data == DataStyle::Hex ? 16 : std::min(rest.find('\n'), kLongestLine - 1) + 1;
      if (end > rest.size()) break;
      write_line(rest.substr(0, end));
      rest.remove_prefix(end);
    }
    held_.erase(0, held_.size() - rest.size());
  }

  void end_run() {
    if (!held_.empty()) write_line(std::exchange(held_, {}));
  }

  void write_line(std::string_view line) {
    const uint64_t offset = std::exchange(offsets_[is_client_], offsets_[is_client_] + line.size());
    std::string text = is_client_ ? "> " : "< ";
    if (style_.data == DataStyle::Hex) {
      text = hex_dump(Bytes::of(line), offset, text);
      text.pop_back();
    } else {
      line.remove_suffix(line.ends_with("\r\n") ? 2 : line.ends_with('\n'));
      append_escaped(line, text);
      if (line.empty()) text.pop_back();
    }
    out_.append(colored(style_, is_client_ ? "31" : "34", text) + '\n');
  }

  const Style& style_;
  ByteWriter& out_;
  std::string title_;
  bool is_client_ = false;
  std::array<uint64_t, 2> offsets_{};  // of the server, then the client
  std::string held_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_follow_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<FollowWriter>(presentation.style, out);
}

}  // namespace tq
