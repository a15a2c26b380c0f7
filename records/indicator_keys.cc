#include "records/indicator_keys.h"

#include <arpa/inet.h>

#include <charconv>

#include "base/ascii.h"

namespace tq {
namespace {

// What the characters of a word have in common.
enum WordTrait : uint8_t { kAllHex = 1, kAllOfNames = 2, kAllOfIpv4 = 4 };

uint8_t word_traits(std::string_view word) {
  static constexpr auto kTraits = [] {
    std::array<uint8_t, 256> traits{};
    for (const char c : std::string_view("ghijklmnopqrstuvwxyz_-")) traits[c] = kAllOfNames;
    for (char c = 'a'; c <= 'f'; ++c) traits[c] = kAllHex | kAllOfNames;
    for (char c = '0'; c <= '9'; ++c) traits[c] = kAllHex | kAllOfNames | kAllOfIpv4;
    traits['.'] = kAllOfNames | kAllOfIpv4;
    return traits;
  }();
  uint8_t all = kAllHex | kAllOfNames | kAllOfIpv4;
  for (const uint8_t c : word) all &= kTraits[c];
  return all;
}

// Undoes what keeps a mail program from making a link: `hxxp[:]//a[.]b(dot)c`.
std::string refanged(std::string_view word) {
  std::string plain(word);
  char* out = plain.data();
  for (const char* in = word.data(), *end = in + word.size(); in < end; ++in) {
    const bool opens = *in == '[' || *in == '(' || *in == '{';
    const char* close = in + 1;
    while (opens && close < end && close < in + 4 && *close != ']' && *close != ')' && *close != '}') ++close;
    if (opens && close < end && (*close == ']' || *close == ')' || *close == '}')) {
      const std::string inner = lower_case({in + 1, close});
      if (inner.size() == 1 ? inner[0] == '.' || inner[0] == ':' || inner[0] == '/'
                            : inner == "dot" || inner == "://") {
        out = inner[0] == 'd' ? std::fill_n(out, 1, '.') : std::copy(inner.begin(), inner.end(), out);
        in = close;
        continue;
      }
    }
    if (*in != '\\' || in + 1 == end || in[1] != '.') *out++ = *in;
  }
  plain.resize(out - plain.data());
  return plain;
}

bool is_domain(std::string_view name, bool may_be_one_label) {
  const size_t last = name.rfind('.') + 1;
  return name.size() <= 253 && name.size() >= last + 2 && (last > 1 || (last == 0 && may_be_one_label)) &&
         name[last] >= 'a' && name[0] != '.' && name.find("..") == name.npos;
}

bool is_ja4(std::string_view word) {
  return word.size() == 36 && word[10] == '_' && word[23] == '_' &&
         (word_traits(word.substr(11, 12)) & word_traits(word.substr(24)) & kAllHex);
}

// `word` is in lower case.
bool take_plain(std::string_view word, const std::function<void(std::string_view)>& take) {
  const bool is_wild = word.starts_with("*.") || word.starts_with('.');
  if (is_wild) word.remove_prefix(word.find('.') + 1);
  if (word.ends_with('.')) word.remove_suffix(1);
  const uint8_t traits = word_traits(word);
  if ((traits & kAllOfIpv4) || word.find(':') != word.npos) {
    if (const std::optional<Addr> address = is_wild ? std::nullopt : address_in(word))
      return take(key_of_net({*address, 128})), true;
  }
  const bool is_hash = (traits & kAllHex) && (word.size() == 32 || word.size() == 40 || word.size() == 64);
  return (is_hash || ((traits & kAllOfNames) && (is_domain(word, is_wild) || is_ja4(word)))) && (take(word), true);
}

// `ADDRESS/BITS`, or `FIRST-LAST` of IPv4.
bool take_nets(std::string_view word, const std::function<void(std::string_view)>& take) {
  const size_t mark = std::min(word.find('/'), word.find('-'));
  const std::optional<Addr> first = mark == word.npos ? std::nullopt : address_in(word.substr(0, mark));
  if (!first) return false;
  if (word[mark] == '/') {
    unsigned bits = 0;
    const auto [end, error] = std::from_chars(word.data() + mark + 1, word.data() + word.size(), bits);
    if (error != std::errc() || end != word.data() + word.size() || bits > (first->is_v4() ? 32U : 128U)) return false;
    bits += first->is_v4() ? 96 : 0;
    return take(key_of_net({first->masked(bits), bits})), true;
  }
  const std::optional<Addr> last = address_in(word.substr(mark + 1));
  if (!first->is_v4() || !last || !last->is_v4() || last->lo < first->lo) return false;
  for (uint64_t next = first->lo; next <= last->lo;) {
    const uint64_t size =
        std::min<uint64_t>(std::bit_width(last->lo - next + 1) - 1, std::countr_zero(static_cast<uint32_t>(next)));
    take(key_of_net({{0, next}, 128 - size}));
    next += uint64_t{1} << size;
  }
  return true;
}

}  // namespace

std::string key_of_net(const Net& net) {
  std::string key = {0, static_cast<char>(net.bits)};
  key.append(reinterpret_cast<const char*>(&net.base.lo), sizeof net.base.lo);
  return net.base.hi ? key.append(reinterpret_cast<const char*>(&net.base.hi), sizeof net.base.hi) : key;
}

std::optional<Addr> address_in(std::string_view text) {
  char ended[INET6_ADDRSTRLEN] = {};
  uint8_t wire[16];
  if (text.size() >= sizeof ended) return std::nullopt;
  text.copy(ended, text.size());
  if (inet_pton(AF_INET, ended, wire) == 1) return Addr::v4(load_be32(wire));
  return inet_pton(AF_INET6, ended, wire) == 1 ? std::optional(Addr::v6(wire)) : std::nullopt;
}

PlainUrl::PlainUrl(std::string_view url) {
  if (const size_t slash = url.find('/'); slash != url.npos && slash > 0 && url.substr(slash - 1).starts_with("://"))
    url.remove_prefix(slash + 2);
  url = url.substr(0, url.find('#'));
  std::string_view authority = url.substr(0, std::min(url.find('/'), url.find('?')));
  std::string_view path = url.substr(authority.size());
  if (!path.empty()) authority.remove_prefix(authority.rfind('@') + 1);
  const size_t colon = authority.rfind(':');
  const std::string_view port = colon == url.npos || authority.ends_with(']') ? "" : authority.substr(colon);
  if (port.find_first_not_of(":0123456789") == port.npos) authority.remove_suffix(port.size());
  if (authority.starts_with('[') && authority.ends_with(']')) authority = authority.substr(1, authority.size() - 2);
  host = lower_case(authority.substr(0, authority.size() - authority.ends_with('.')));
  while (path.ends_with('/')) path.remove_suffix(1);
  has_path = !path.empty();
  text = host;
  text.append(port == ":80" || port == ":443" ? "" : port).append(path.starts_with('?') ? "/" : "").append(path);
}

bool keys_of_indicator(std::string_view word, const std::function<void(std::string_view key)>& take) {
  if (word_traits(word) && take_plain(word, take)) return true;
  const std::string plain = refanged(word);
  if (plain.find('/') == plain.npos && take_plain(lower_case(plain), take)) return true;
  const bool has_scheme = plain.find("//") != plain.npos;
  if (!has_scheme && take_nets(plain, take)) return true;
  const PlainUrl url(plain);
  if (!url.has_path) return take_plain(url.host, take);
  // A net with a wrong length is no URL.
  const bool is_bad_net =
      !has_scheme && (word_traits(plain.substr(plain.find('/') + 1)) & kAllOfIpv4) && address_in(url.host);
  return !is_bad_net && take_plain(url.host, [](std::string_view) {}) && (take(url.text), true);
}

}  // namespace tq
