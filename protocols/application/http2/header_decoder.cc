#include "protocols/application/http2/header_decoder.h"

#include "base/c_allocator.h"
#include "base/shared_library.h"
#include "protocols/application/http.h"

namespace tq {
namespace {

// No true field has this name, and few are shorter. So the table never drops what the sender's still has.
constexpr std::string_view kStandInName = "?";

const SharedLibrary& libnghttp2() {
  static const SharedLibrary library("libnghttp2.so.14", 256 << 10);
  return library;
}

void* allocate_zeros(size_t count, size_t size, void* heap) {
  void* block = c_allocate(count * size, heap);
  return block ? std::memset(block, 0, count * size) : nullptr;
}

void* allocate_again(void* old, size_t size, void* heap) {
  void* block = c_allocate(size, heap);
  if (!block || !old) return block;
  std::memcpy(block, old, std::min(size, c_block_size(old)));
  c_free(old, heap);
  return block;
}

RunError hpack_memory_error() { return RunError{"HTTP/2's header tables need more memory\nhint: raise --memory"}; }

}  // namespace

HeaderDecoder::HeaderDecoder(Heap& heap)
    : allocator_{&heap, c_allocate, c_free, allocate_zeros, allocate_again}, lines_(&heap) {}

HeaderDecoder::~HeaderDecoder() { forget(); }

void HeaderDecoder::forget() {
  if (inflater_) TQ_SYMBOL(libnghttp2(), nghttp2_hd_inflate_del)(std::exchange(inflater_, nullptr));
  lacks_table_ = true;
}

void HeaderDecoder::clear() {
  lines_.clear();
  lines_.shrink_to_fit();
  lacks_fields_ = is_damaged_ = false;
}

void HeaderDecoder::start() {
  constexpr size_t kLargestTable = 1 << 20;
  constexpr size_t kMostEntriesByDefault = 4096 / 32;
  if (TQ_SYMBOL(libnghttp2(), nghttp2_hd_inflate_new2)(&inflater_, &allocator_) != 0) throw hpack_memory_error();
  // The sender says itself how large its table is, so the receiver's SETTINGS need not have been seen.
  TQ_SYMBOL(libnghttp2(), nghttp2_hd_inflate_change_table_size)(inflater_, kLargestTable);
  if (!lacks_table_) return;
  // Entries are numbered from the newest, so those that were missed need only stand-ins. This block makes room for
  // 64 KiB, and adds them.
  std::string block = "\x3f\xe1\xff\x03";
  for (size_t i = 0; i < kMostEntriesByDefault; ++i) block += {0x40, 1, kStandInName[0], 0};
  inflate(Bytes::of(block), true);
  clear();
}

void HeaderDecoder::add(Bytes piece, bool is_last) {
  if (is_damaged_) return;
  if (!inflater_) start();
  if (inflate(piece, is_last)) return;
  is_damaged_ = lacks_fields_ = true;
  forget();
}

bool HeaderDecoder::inflate(Bytes piece, bool is_last) {
  for (int flags = NGHTTP2_HD_INFLATE_EMIT; (flags & NGHTTP2_HD_INFLATE_EMIT) || !piece.empty();) {
    nghttp2_nv field{};
    const ssize_t used =
        TQ_SYMBOL(libnghttp2(), nghttp2_hd_inflate_hd2)(inflater_, &field, &flags, piece.data, piece.size, is_last);
    if (used == NGHTTP2_ERR_NOMEM) throw hpack_memory_error();
    if (used < 0) return false;
    piece = piece.from(used);
    if (flags & NGHTTP2_HD_INFLATE_EMIT) add_line({field.name, field.namelen}, {field.value, field.valuelen});
    if (flags & NGHTTP2_HD_INFLATE_FINAL)
      return TQ_SYMBOL(libnghttp2(), nghttp2_hd_inflate_end_headers)(inflater_) == 0;
  }
  return true;
}

void HeaderDecoder::add_line(Bytes name, Bytes value) {
  if (name.text() == kStandInName) {
    lacks_fields_ = true;
    name = Bytes::of(kUnknown);
    if (value.empty()) value = name;
  }
  if (lines_.size() + name.size + value.size > kLargestHttpHead) {
    lacks_fields_ = true;
    return;
  }
  for (size_t i = 0; i < name.size; ++i)
    lines_ += name[i] <= ' ' || (name[i] == ':' && i > 0) ? '?' : static_cast<char>(name[i]);
  lines_ += ": ";
  const auto start = std::ssize(lines_);
  lines_ += value.text();
  std::replace_if(
      lines_.begin() + start, lines_.end(), [](char c) { return c == '\r' || c == '\n'; }, ' ');
  lines_ += "\r\n";
}

}  // namespace tq
