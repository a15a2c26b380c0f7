#include "output/path_pattern.h"

#include <fmt/core.h>

#include <utility>

#include "base/hash.h"
#include "types/text.h"

namespace tq {
namespace {

constexpr size_t kLongestKeyText = 100;

bool is_safe_in_name(char c, bool is_first) {
  if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_') return true;
  return !is_first && (c == '.' || c == '-');
}

// Percent-encodes, so that different texts keep different names. A long one ends in its hash, and `null` is
// left for the null key.
void append_safe_name(std::string_view text, std::string& path) {
  const size_t start = path.size();
  if (text == "null") return void(path += "%6Eull");
  for (size_t i = 0; i < text.size() && path.size() - start <= kLongestKeyText; ++i) {
    if (is_safe_in_name(text[i], i == 0)) {
      path += text[i];
    } else {
      path += fmt::format("%{:02X}", static_cast<uint8_t>(text[i]));
    }
  }
  if (text.empty()) path += '%';
  if (path.size() - start <= kLongestKeyText) return;
  path.resize(start + kLongestKeyText - 17);
  path += fmt::format("~{:016x}", hash_bytes(Bytes::of(text), 0));
}

}  // namespace

PathPattern::PathPattern(const std::string& pattern, const Schema& keys, const TimeZone& zone) : times_(zone) {
  for (size_t at = 0; at < pattern.size();) {
    const auto is_here = [&](const Field& key) {
      return pattern.compare(at, key.name.size() + 2, '{' + key.name + '}') == 0;
    };
    const auto key = std::ranges::find_if(keys, is_here);
    if (key == keys.end()) {
      ending_ += pattern[at++];
    } else {
      parts_.push_back({std::exchange(ending_, {}), static_cast<size_t>(key - keys.begin())});
      at += key->name.size() + 2;
    }
  }
}

void PathPattern::expand(std::span<const Column> keys, Row row, std::string& path) {
  path.clear();
  for (const Part& part : parts_) {
    path += part.text;
    append_key(keys[part.key], row, path);
  }
  path += ending_;
}

void PathPattern::append_key(const Column& column, Row row, std::string& path) {
  const Kind kind = column.type->kind;
  std::string text;
  if (column.nulls[row]) {
    path += "null";
  } else if (kind == Kind::Time) {
    char printed[kLongestPrint];
    text.assign(printed, times_.print(printed, column.as<int64_t>()[row]));
    if (column.as<int64_t>()[row] % kSecond == 0) text.erase(text.find('.'), 10);
    path += text;
  } else if (kind == Kind::Addr || kind == Kind::Net || kind == Kind::Mac || kind == Kind::Flow) {
    append_text(column.type, column.cell(row), text);
    for (const char c : text) {
      if (c != '[' && c != ']') path += c == ' ' || c == '/' ? '_' : c;
    }
  } else {
    append_text(column.type, column.cell(row), text);
    append_safe_name(text, path);
  }
}

}  // namespace tq
