// Turns spellings that the grammar lacks into those that it has: Wireshark's words and sets, an argument without
// parentheses after an editing operator, and the word `source`, which is otherwise a name. Each is a run of tokens that
// would otherwise be an error.
#include <map>

#include "lang/grammar.h"
#include "lang/syntax/token.h"

namespace tq {
namespace {

using PastedKind = Parser::token;

bool ends_value(int kind) {
  return kind == PastedKind::NAME || kind == PastedKind::LITERAL || kind == PastedKind::STRING || kind == ')' ||
         kind == ']' || kind == PastedKind::TRUE || kind == PastedKind::FALSE;
}

bool is_plain_value(int kind) {
  return kind == PastedKind::NAME || kind == PastedKind::LITERAL || kind == PastedKind::STRING;
}

bool ends_stage(int kind) {
  return kind == '|' || kind == ';' || kind == PastedKind::NEWLINE || kind == PastedKind::YYEOF;
}

Token mark_at(char kind, const Token& place) { return {kind, {std::string(1, kind), place.name.span}}; }

// Whether the last of `done` is an editing operator, and `next` its argument.
bool starts_argument(const Tokens& done, const Token& next) {
  const std::string& name = done.back().name.text;
  if (done.back().kind != PastedKind::NAME ||
      (name != "anonymize" && name != "truncate" && name != "shift" && name != "dedup")) {
    return false;
  }
  const auto before = [&](size_t count) { return done.size() > count ? done[done.size() - 1 - count].kind : ';'; };
  const bool is_named = before(1) == '=' && (before(3) == PastedKind::OUT || before(3) == PastedKind::STREAM);
  return is_plain_value(next.kind) || (next.kind == '-' && (ends_stage(before(1)) || is_named));
}

}  // namespace

std::optional<Token> infix_word(const Token& word) {
  static const std::map<std::string_view, std::pair<int, const char*>> words = {
      {"eq", {PastedKind::COMPARISON, "=="}}, {"any_eq", {PastedKind::COMPARISON, "=="}},
      {"ne", {PastedKind::COMPARISON, "!="}}, {"all_ne", {PastedKind::COMPARISON, "!="}},
      {"gt", {PastedKind::COMPARISON, ">"}},  {"ge", {PastedKind::COMPARISON, ">="}},
      {"lt", {PastedKind::COMPARISON, "<"}},  {"le", {PastedKind::COMPARISON, "<="}},
      {"xor", {PastedKind::XOR, "xor"}},      {"bitwise_and", {'&', "&"}},
  };
  const auto found = words.find(word.name.text);
  if (found == words.end() || (word.kind != PastedKind::NAME && word.kind != PastedKind::LE)) return std::nullopt;
  return Token{found->second.first, {found->second.second, word.name.span}};
}

Tokens respell(const Tokens& tokens) {
  Tokens done;
  size_t bodies = 0;  // open braces of declarations, within which nothing changes
  size_t parentheses = 0;
  std::optional<size_t> argument_depth;
  bool is_in_set = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    Token token = tokens[i];
    const int last = done.empty() ? ';' : done.back().kind;
    if (bodies == 0 && token.kind == PastedKind::NAME && token.name.text == "source" && ends_stage(last) &&
        last != '|' && i + 2 < tokens.size() && tokens[i + 2].kind == '=' && !ends_stage(tokens[i + 1].kind)) {
      token.kind = PastedKind::SOURCE;
    }
    if (is_in_set) {
      if (token.kind == PastedKind::NEWLINE) continue;
      if (ends_value(last) && is_plain_value(token.kind)) done.push_back(mark_at(',', token));
      is_in_set = token.kind != '}';
      done.push_back(is_in_set ? token : mark_at(']', token));
      continue;
    }
    if (token.kind == '{' && (last == PastedKind::IN || last == PastedKind::NOT_IN)) {
      is_in_set = true;
      token = mark_at('[', token);
    }
    if (argument_depth == parentheses && (ends_stage(token.kind) || token.kind == ')')) {
      done.push_back(mark_at(')', done.back()));
      argument_depth.reset();
    }
    if (bodies == 0 && ends_value(last)) {
      token = infix_word(token).value_or(token);
      if (!argument_depth && starts_argument(done, token)) {
        done.push_back(mark_at('(', token));
        argument_depth = parentheses;
      }
    }
    bodies += (token.kind == '{') - (token.kind == '}');
    parentheses += (token.kind == '(') - (token.kind == ')');
    done.push_back(std::move(token));
  }
  return done;
}

}  // namespace tq
