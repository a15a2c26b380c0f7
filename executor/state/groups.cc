#include "executor/state/groups.h"

namespace tq {

const KeyLayout& plain_words_layout(size_t count) {
  const KeyLayout::Key word{.type = type_of(Kind::Int), .nullable = false};
  static const std::array layouts = {KeyLayout({word}), KeyLayout({word, word})};
  return layouts.at(count - 1);
}

Groups::Groups(const KeyLayout& layout, const Options& options, Heap& heap)
    : windowed_(options.windowed),
      is_listed_(options.windowed ? layout.words() > 1 : options.ordered),
      offset_(layout.words() * 8 + (is_listed_ ? sizeof(Links) : 0)),
      table_(layout, offset_ - layout.words() * 8 + options.payload_size, heap),
      windows_(plain_words_layout(1), sizeof(Links), heap) {}

Entry Groups::window_of(Entry entry) {
  const auto id = load<uint64_t>(entry);
  if (!last_window_ || load<uint64_t>(last_window_) != id) last_window_ = windows_.find(&id);
  if (!last_window_) last_window_ = windows_.add(&id);
  return last_window_;
}

void Groups::link(Entry entry) {
  Links& list = windowed_ ? list_in(window_of(entry)) : all_;
  links(entry).previous = list.previous;
  (list.previous ? links(list.previous) : list).next = entry;
  list.previous = entry;
}

Entry Groups::add(const uint64_t* key) {
  const Entry entry = table_.add(key);
  if (is_listed_) link(entry);
  return entry;
}

Rows Groups::look_up(const KeyBatch* keys, Rows rows, bool add, Entry* entries, Row* missing) {
  if (rows.empty()) return {};
  if (!keys) {
    const uint64_t no_key = 0;
    const Entry found = table_.find(&no_key);
    const Entry only = found ? found : this->add(&no_key);
    std::fill(entries + rows.front(), entries + rows.back() + 1, only);
    return rows.first(found ? 0 : 1);
  }
  const Rows absent(missing, table_.look_up(*keys, rows, add, entries, missing));
  if (add && is_listed_) {
    for (const Row row : absent) link(entries[row]);
  }
  return absent;
}

void Groups::erase(Entry entry) {
  if (is_listed_) {
    Links& list = windowed_ ? list_in(window_of(entry)) : all_;
    const auto [previous, next] = links(entry);
    (previous ? links(previous) : list).next = next;
    (next ? links(next) : list).previous = previous;
    if (windowed_ && !list.next) windows_.erase(std::exchange(last_window_, nullptr));
  }
  table_.erase(entry);
}

void Groups::clear() {
  table_.clear();
  windows_.clear();
  last_window_ = nullptr;
  all_ = {};
}

}  // namespace tq
