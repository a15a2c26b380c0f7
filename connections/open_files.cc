#include "connections/open_files.h"

#include "base/ascii.h"
#include "base/running_hashes.h"
#include "connections/uid.h"
#include "functions/lift.h"
#include "protocols/application/files/decompressor.h"
#include "protocols/application/files/file_type.h"

namespace tq {
namespace {

enum class FileOutput : uint8_t {
  IsFile,
  Uid,
  Source,
  Name,
  Type,
  Size,
  Announced,
  Missing,
  Problem,
  IsPart,
  End,
  Md5,
  Sha1,
  Sha256,
  Piece,
  SeenSha256
};

constexpr size_t kLongestFileName = 1024;

}  // namespace

std::vector<TrackerKind::Output> OpenFiles::outputs() {
  return {{"file", kBool},           {"file.uid", kString},    {"file.source", kString}, {"file.name", kString},
          {"file.type", kString},    {"file.size", kInt},      {"file.announced", kInt}, {"file.missing", kInt},
          {"file.problem", kString}, {"file.is_part", kBool},  {"file.end", kTime},      {"file.md5", kString},
          {"file.sha1", kString},    {"file.sha256", kString}, {"file.piece", kBytes},   {"file.seen_sha256", kString}};
}

class OpenFiles::File final : public CarriedFile {
 public:
  File(OpenFiles& all, List& list, const FileStart& start, Side sender, const Carrier& carrier)
      : previous(list.last),
        first(all.heap_),
        all_(all),
        list_(list),
        start_(start),
        sender_(sender),
        id_(hash_word(list.opened++, id_of_start(*carrier.packet))),
        name_(start.name.first(kLongestFileName).text(), &all.heap_),
        first_bytes_(&all.heap_),
        hashes_({wants(FileOutput::Md5), wants(FileOutput::Sha1),
                 wants(FileOutput::Sha256) || wants(FileOutput::SeenSha256)}) {
    (previous ? previous->next : list.first) = list.last = this;
    first.keep(without_payload(*carrier.packet), carrier.clock);
    carrier.row ? void(first.row = carrier.row->text()) : all.output_.save_row(first.row);
    const std::string encoding = lower_case(start.encoding.text());
    if (Decompressor::knows(encoding)) decompressor_.emplace(encoding, all.heap_);
    is_encoded_ = !decompressor_ && !encoding.empty() && encoding != "identity" && encoding != "none";
    find_request();
  }

  void add(Bytes bytes) override {
    if (is_given || bytes.empty()) return;
    sent_ += bytes.size;
    last_time_ = all_.owner_.packet_time();
    if (!decompressor_) return add_plain(bytes);
    // Nothing after a gap can be decompressed.
    if (!has_gap_) decompressor_->add(bytes, [this](Bytes plain) { add_plain(plain); });
  }
  void miss(uint64_t count) override {
    has_gap_ = true;
    missing_ += count;
  }
  void expect(uint64_t count) override { announced_ = count; }
  void close(bool has_ended) override {
    give(has_ended);
    (previous ? previous->next : list_.first) = next;
    (next ? next->previous : list_.last) = previous;
    std::pmr::polymorphic_allocator<>(&all_.heap_).delete_object(this);
  }

  void give(bool has_ended) {
    if (std::exchange(is_given, true) || sent_ + missing_ == 0) return;
    const uint64_t lacking = announced_ > sent_ + missing_ ? *announced_ - sent_ - missing_ : 0;
    const std::string_view fault = fault_at_end(has_ended && lacking == 0);
    const std::string_view problem = !fault.empty() ? fault : start_.is_range ? "range" : is_encoded_ ? "encoded" : "";
    find_request();
    const Row row = add_record();
    set(FileOutput::IsFile, row, true);
    set_text(FileOutput::Source, row, start_.source);
    set_text(FileOutput::Name, row, name_);
    if (wants(FileOutput::Type) && !is_encoded_) set_text(FileOutput::Type, row, file_type_of(first_bytes_));
    set(FileOutput::Size, row, size_);
    set(FileOutput::Announced, row, decompressor_ ? std::nullopt : announced_);
    set(FileOutput::Missing, row, missing_ + lacking);
    set_text(FileOutput::Problem, row, problem);
    set(FileOutput::IsPart, row, start_.is_part);
    set(FileOutput::End, row, std::max(last_time_, first.packet().ts));
    const std::array<std::string, 3> hashes = hashes_.finish();
    set_text(FileOutput::SeenSha256, row, hashes[2]);
    if (!fault.empty()) return;
    set_text(FileOutput::Md5, row, hashes[0]);
    set_text(FileOutput::Sha1, row, hashes[1]);
    set_text(FileOutput::Sha256, row, hashes[2]);
  }

  File* previous;
  File* next = nullptr;
  KeptPacket first;
  bool is_given = false;

 private:
  bool wants(FileOutput which) const { return all_.output_.wants(all_.first_output_ + static_cast<size_t>(which)); }
  template <class T>
  void set(FileOutput which, Row row, const T& cell) {
    all_.output_.set(all_.first_output_ + static_cast<size_t>(which), row, cell);
  }
  void set_text(FileOutput which, Row row, std::string_view text) {
    if (!text.empty() && wants(which)) set(which, row, all_.output_.arena->copy(text));
  }

  // Why its bytes are not those that were meant; empty if they are.
  std::string_view fault_at_end(bool has_ended) const {
    const Decompressor::State state = decompressor_ ? decompressor_->state() : Decompressor::State::Ended;
    if (has_gap_) return "gap";
    if (state == Decompressor::State::Capped) return "too large";
    if (!has_ended && (!decompressor_ || state != Decompressor::State::Ended)) return "cut short";
    return state == Decompressor::State::Ended ? "" : "bad compression";
  }

  void find_request() {
    const Side asker = start_.is_in_request ? sender_ : 1 - sender_;
    const PendingRequest* found = start_.pair && !request_ ? all_.owner_.request_of(asker, *start_.pair) : nullptr;
    if (!found) return;
    request_.emplace(all_.heap_).exchange = found->exchange;
    if (!found->record.empty()) request_->record.keep(found->record.packet(), 0);
  }

  Row add_record() {
    const Row row = all_.output_.add_record(Bytes::of(first.row));
    all_.owner_.describe_file(row, first.packet(), sender_, start_.is_decrypted, request_ ? &*request_ : nullptr);
    set_text(FileOutput::Uid, row, uid_text('F', id_));
    return row;
  }

  void add_plain(Bytes bytes) {
    size_ += bytes.size;
    if (!has_gap_) first_bytes_ += bytes.first(kBytesForFileType - first_bytes_.size()).text();
    hashes_.add(bytes);
    if (all_.gives_pieces_) {
      const Row row = add_record();
      set_text(FileOutput::Piece, row, bytes.text());
    }
  }

  OpenFiles& all_;
  List& list_;
  const FileStart start_;  // its bytes are gone
  const Side sender_;
  const uint64_t id_;
  std::pmr::string name_;
  std::pmr::string first_bytes_;
  RunningHashes hashes_;
  std::optional<Decompressor> decompressor_;
  std::optional<PendingRequest> request_;
  // These three count bytes as they were sent, and `size_` as they are decoded.
  uint64_t sent_ = 0;
  uint64_t missing_ = 0;
  std::optional<uint64_t> announced_;
  uint64_t size_ = 0;
  int64_t last_time_ = kLongAgo;
  bool has_gap_ = false;
  bool is_encoded_ = false;  // in a way that is not undone
};

OpenFiles::OpenFiles(const TrackerSetup& setup, size_t first_output, FileOwner& owner)
    : heap_(setup.heap),
      output_(setup.output),
      owner_(owner),
      first_output_(first_output),
      gives_pieces_(std::ranges::count(setup.protocols, "file_piece") > 0) {}

CarriedFile* OpenFiles::open(List& list, const FileStart& start, Side sender, const Carrier& first) {
  return std::pmr::polymorphic_allocator<>(&heap_).new_object<File>(*this, list, start, sender, first);
}

int64_t OpenFiles::waiting_since(const List& list) {
  const File* oldest = list.first;
  while (oldest && oldest->is_given) oldest = oldest->next;
  return oldest ? oldest->first.carrier().clock : kForever;
}

void OpenFiles::give_up_all(List& list) {
  for (File* file = list.first; file; file = file->next) file->give(false);
}

void OpenFiles::close_all(List& list) {
  while (list.first) list.first->close(false);
  list = {};
}

}  // namespace tq
