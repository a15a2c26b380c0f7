// Makes one name of a field such as `sip.Call-ID`, which the scanner takes for a subtraction.
#include <set>

#include "lang/grammar.h"
#include "lang/syntax/token.h"
#include "types/protocol.h"

namespace tq {
namespace {

// A declaration has such a member's name in backquotes.
bool is_hyphenated_field(std::string_view name, const std::set<std::string_view>& own) {
  for (size_t start = 0, dot = 0; (dot = name.find('.', start)) != name.npos; start = dot + 1) {
    const Protocol* protocol = find_protocol(name.substr(start, dot - start));
    const std::string_view member = name.substr(dot + 1);
    if (own.contains(member) || (protocol && protocol->declaration.find(quoted(member) + " ") != name.npos))
      return true;
  }
  return false;
}

}  // namespace

Tokens join_hyphens(const Tokens& tokens) {
  std::set<std::string_view> own;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    const bool is_declared =
        tokens[i].kind == Parser::token::NAME && (tokens[i + 1].kind == ':' || tokens[i + 1].kind == '=');
    if (is_declared && tokens[i].name.text.find('-') != std::string::npos) own.insert(tokens[i].name.text);
  }
  const auto touches = [&](size_t i) {
    return i + 1 < tokens.size() && tokens[i].name.span.end == tokens[i + 1].name.span.begin;
  };
  constexpr size_t kMostHyphens = 4;
  Tokens joined;
  for (size_t i = 0; i < tokens.size(); ++i) {
    Name& name = joined.emplace_back(tokens[i]).name;
    if (tokens[i].kind != Parser::token::NAME || name.text.find('.') == std::string::npos) continue;
    Name longer = name;
    for (size_t last = i, hyphens = 0;
         hyphens < kMostHyphens && touches(last) && tokens[last + 1].kind == '-' && touches(last + 1); ++hyphens) {
      last += 2;
      longer = {longer.text + "-" + tokens[last].name.text, longer.span.to(tokens[last].name.span)};
      if (!is_hyphenated_field(longer.text, own)) continue;
      name = longer;
      i = last;
    }
  }
  return joined;
}

}  // namespace tq
