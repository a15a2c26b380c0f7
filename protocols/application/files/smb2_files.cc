// The files that an SMB2 connection reads and writes (MS-SMB2). What is read through one handle is a file, and so is
// what is written through it.
#include <map>
#include <set>

#include "functions/encodings.h"
#include "protocols/application/files/file_parsers.h"

namespace tq {
namespace {

// Zero if the bytes do not reach it.
template <class T>
T smb_number(Bytes command, size_t at) {
  return command.has(at, sizeof(T)) ? load<T>(command.data + at) : T{};
}

class Smb2Files final : public WatchingParser {
 public:
  Smb2Files(MessageParser* inner, Heap& heap)
      : WatchingParser(inner, heap), asked_(&heap), handles_(&heap), pipes_(&heap) {}

  void body(Bytes bytes, uint64_t missing, ParseContext& context) override {
    Transfer& transfer = transfers_[context.side];
    const uint64_t count = std::min(transfer.left, bytes.size + missing);
    if (count && !missing) add(transfer, bytes.first(count), context);
    transfer.offset += count;
    transfer.left -= count;
  }

 private:
  enum Command : uint8_t { kTreeConnect = 3, kCreate = 5, kClose = 6, kRead = 8, kWrite = 9, kSetInfo = 17 };
  using Id = std::array<uint64_t, 2>;
  static constexpr size_t kHeader = 64;
  // In a chain of commands, this stands for the handle of the one before.
  static constexpr Id kSameHandle = {UINT64_MAX, UINT64_MAX};
  static constexpr size_t kMostEntries = 4096;
  // So many bytes of a connection may wait for those at lower offsets.
  static constexpr size_t kMostEarlyBytes = 16 << 20;
  static constexpr size_t kEntrySize = 96;

  struct Asked {
    Id handle;
    uint64_t offset;
    uint32_t length;
  };
  struct Content {
    explicit Content(Heap& heap) : early(&heap) {}
    CarriedFile* file = nullptr;
    uint64_t next = 0;
    bool is_rewritten = false;
    std::pmr::map<uint64_t, std::pmr::string> early;
  };
  struct Handle {
    explicit Handle(Heap& heap) : name(&heap), contents{Content(heap), Content(heap)} {}
    std::pmr::string name;
    std::optional<uint64_t> size;
    bool is_pipe = false;
    Content contents[2];  // read, and written
  };
  // The data of a read or a write that is still to come.
  struct Transfer {
    Id handle;
    bool is_write;
    uint64_t offset;
    uint64_t left;
  };

  void took(Bytes message, uint64_t /*skip*/, ParseContext& context) override {
    transfers_[context.side].left = 0;
    Id chained = kSameHandle;
    for (Bytes rest = message.from(4); rest.has(0, kHeader) && rest.text().starts_with("\xfeSMB");) {
      const auto following = smb_number<uint32_t>(rest, 20);
      const Bytes command = following ? rest.first(following) : rest;
      const bool is_response = smb_number<uint32_t>(command, 16) & 1;
      is_response ? add_response(command, context) : add_request(command, chained, context);
      rest = rest.from(std::max(command.size, kHeader));
    }
  }

  // A tree's number is unique only within its session, and a connection can carry several.
  static Id tree_of(Bytes command) { return {smb_number<uint64_t>(command, 40), smb_number<uint32_t>(command, 36)}; }

  // In a request; 0 if it has none.
  static size_t place_of_handle(uint16_t code) {
    // By code, from CLOSE to SET_INFO (MS-SMB2, 2.2.15 to 2.2.39).
    constexpr uint8_t kPlaces[] = {8, 8, 16, 16, 8, 8, 0, 0, 8, 8, 24, 16};
    return code >= kClose && code <= kSetInfo && kPlaces[code - kClose] ? kHeader + kPlaces[code - kClose] : 0;
  }

  // Until a CREATE is answered, its handle goes by the number of its message.
  void add_request(Bytes command, Id& chained, ParseContext& context) {
    const auto code = smb_number<uint16_t>(command, 12);
    const auto number = smb_number<uint64_t>(command, 24);
    if (pipes_.contains(tree_of(command))) return;
    if (const size_t at = place_of_handle(code); at && smb_number<Id>(command, at) != kSameHandle)
      chained = smb_number<Id>(command, at);
    const auto offset = smb_number<uint64_t>(command, 72);
    const auto length = smb_number<uint32_t>(command, 68);
    if (code == kCreate) {
      chained = {number, UINT64_MAX};
      const Bytes name = command.from(smb_number<uint16_t>(command, 108)).first(smb_number<uint16_t>(command, 110));
      handle(chained).name = from_utf16(name.first(2048)).value_or("");
    } else if (code == kWrite) {
      start({chained, true, offset, length}, command.from(smb_number<uint16_t>(command, 66)), context);
    } else if (constexpr uint16_t kEndOfFile = 0x1401;
               code == kSetInfo && smb_number<uint16_t>(command, 66) == kEndOfFile) {
      handle(chained).size = smb_number<uint64_t>(command, smb_number<uint16_t>(command, 72));
    } else if (code == kClose &&
               !std::ranges::any_of(asked_, [&](const auto& each) { return each.second.handle == chained; })) {
      return close(chained, true);
    }
    if (code != kCreate && code != kRead && code != kClose) return;
    if (asked_.size() >= kMostEntries) asked_.erase(asked_.begin());
    asked_.insert_or_assign(number, Asked{chained, offset, length});
  }

  void add_response(Bytes command, ParseContext& context) {
    constexpr uint32_t kPending = 0x103;
    constexpr uint32_t kPastTheEnd = 0xc0000011;
    const auto status = smb_number<uint32_t>(command, 8);
    const auto code = smb_number<uint16_t>(command, 12);
    if (const Id tree = tree_of(command); code == kTreeConnect && status == 0) {
      pipes_.erase(tree);
      if (smb_number<uint8_t>(command, 66) == 2 && pipes_.size() < kMostEntries) pipes_.insert(tree);
    }
    const auto entry =
        status == kPending ? decltype(asked_)::node_type() : asked_.extract(smb_number<uint64_t>(command, 24));
    if (!entry) return;
    const Asked& asked = entry.mapped();
    if (code == kClose || (code == kCreate && status != 0)) {
      close(asked.handle, code == kClose);
    } else if (code == kCreate) {
      rename(asked.handle, smb_number<Id>(command, 128), smb_number<uint64_t>(command, 112));
    } else if (code == kRead && (status == 0 || status == kPastTheEnd)) {
      const uint32_t length = status ? 0 : smb_number<uint32_t>(command, 68);
      if (Handle& own = handle(asked.handle); length < asked.length && !own.size) own.size = asked.offset + length;
      start({asked.handle, false, asked.offset, length}, command.from(smb_number<uint8_t>(command, 66)), context);
    }
  }

  void rename(Id provisional, Id real, uint64_t size) {
    if (real != provisional) close(real, false);
    auto entry = handles_.extract(provisional);
    if (!entry) return;
    entry.key() = real;
    if (!entry.mapped().size) entry.mapped().size = size;
    handles_.insert(std::move(entry));
    for (auto& [number, asked] : asked_) asked.handle = asked.handle == provisional ? real : asked.handle;
  }

  Handle& handle(Id id) {
    if (handles_.size() >= kMostEntries && !handles_.contains(id)) close(handles_.begin()->first, false);
    return handles_.try_emplace(id, heap_).first->second;
  }

  void start(Transfer transfer, Bytes data, ParseContext& context) {
    transfer.offset = std::min<uint64_t>(transfer.offset, INT64_MAX / 2);
    transfers_[context.side] = transfer;
    body(data, 0, context);
  }

  void add(const Transfer& transfer, Bytes bytes, ParseContext& context) {
    Handle& own = handle(transfer.handle);
    Content& content = own.contents[transfer.is_write];
    // If the share's type was not captured, a pipe shows by the start of a remote procedure call.
    own.is_pipe |= !content.file && transfer.offset == 0 && bytes.has(0, 16) && load_be16(bytes.data) == 0x0500 &&
                   bytes[4] == 0x10;
    if (!content.file && !own.is_pipe) content.file = context.open_file({.source = "SMB", .name = Bytes::of(own.name)});
    if (!content.file) return;
    if (transfer.offset <= content.next) {
      content.is_rewritten |= transfer.is_write && transfer.offset < content.next;
      append(content, transfer.offset, bytes);
    } else if (std::pmr::string& kept = content.early[transfer.offset]; kept.size() < bytes.size) {
      early_bytes_ += bytes.size - kept.size() + (kept.empty() ? kEntrySize : 0);
      kept = bytes.text();
    }
    drain(content, early_bytes_ > kMostEarlyBytes);
  }

  static void append(Content& content, uint64_t offset, Bytes bytes) {
    if (offset > content.next) content.file->miss(offset - std::exchange(content.next, offset));
    bytes = bytes.from(content.next - offset);
    content.file->add(bytes);
    content.next += bytes.size;
  }

  void drain(Content& content, bool passes_gaps) {
    while (!content.early.empty() && (passes_gaps || content.early.begin()->first <= content.next)) {
      const auto entry = content.early.extract(content.early.begin());
      early_bytes_ -= entry.mapped().size() + kEntrySize;
      append(content, entry.key(), Bytes::of(entry.mapped()));
    }
  }

  void close(Id id, bool is_closed) {
    const auto entry = handles_.extract(id);
    for (size_t is_write = 0; entry && is_write < 2; ++is_write) {
      Content& content = entry.mapped().contents[is_write];
      const std::optional<uint64_t> size = entry.mapped().size;
      if (!content.file) continue;
      drain(content, true);
      if (size >= content.next) content.file->expect(*size);
      content.file->close(size && !content.is_rewritten && (is_closed || !is_write || size == content.next));
    }
  }

  void broke(Break why, ParseContext& context) override {
    transfers_[context.side].left = 0;
    if (why == Break::Ended || (why == Break::Closed && ++closed_sides_ == 2)) {
      while (!handles_.empty()) close(handles_.begin()->first, false);
    }
  }

  std::pmr::map<uint64_t, Asked> asked_;  // by the number of the message
  std::pmr::map<Id, Handle> handles_;
  std::pmr::set<Id> pipes_;  // the trees that hold no files
  Transfer transfers_[2] = {};
  size_t early_bytes_ = 0;
  uint8_t closed_sides_ = 0;
};

}  // namespace

MessageParser* watch_smb2(MessageParser* inner, Heap& heap) { return make_parser<Smb2Files>(heap, inner, heap); }

}  // namespace tq
