#include "lang/syntax/token.h"

#include <fmt/core.h>

#include <charconv>
#include <map>

#include "lang/grammar.h"
#include "lang/limits.h"
#include "types/text.h"

namespace tq {
namespace {

using Tok = Parser::token;

bool is_any_of(int kind, std::initializer_list<int> kinds) { return std::ranges::count(kinds, kind) > 0; }

bool continues_line(int last) {
  return is_any_of(last, {'|', ',', '=', '+', '-', '*', '/', '%', '&', Tok::FLOOR_DIVIDE, Tok::SHIFT, Tok::COALESCE,
                          Tok::COMPARISON, Tok::AND, Tok::OR, Tok::IN, Tok::NOT_IN, Tok::NEWLINE});
}

bool continues_previous_line(int first, bool in_braces) {
  return is_any_of(first, {'|', '{', Tok::AND, Tok::OR}) || (!in_braces && is_any_of(first, {Tok::BY, Tok::ON}));
}

void track_bracket(const Token& token, std::vector<const Token*>& open) {
  if (is_any_of(token.kind, {'(', '[', '{'})) {
    if (open.size() == kDeepestNesting) {
      fail(token.name.span, fmt::format("brackets nest more than {} deep", kDeepestNesting));
    }
    open.push_back(&token);
  } else if (is_any_of(token.kind, {')', ']', '}'})) {
    if (open.empty()) fail(token.name.span, "this " + quoted(token.name.text) + " closes nothing");
    if (token.kind != (open.back()->kind == '(' ? ')' : open.back()->kind + 2)) {
      fail(token.name.span, fmt::format("this {} does not match the {} at {}", quoted(token.name.text),
                                        quoted(open.back()->name.text), place_of(open.back()->name.span)));
    }
    open.pop_back();
  }
}

}  // namespace

int word_kind(std::string_view word) {
  // clang-format off
  static const std::map<std::string_view, int> keywords = {
      {"and", Tok::AND}, {"or", Tok::OR}, {"not", Tok::NOT}, {"in", Tok::IN}, {"is", Tok::IS}, {"where", Tok::WHERE},
      {"contains", Tok::COMPARISON}, {"matches", Tok::COMPARISON},
      {"true", Tok::TRUE}, {"false", Tok::FALSE}, {"null", Tok::NULL_WORD},
      {"select", Tok::SELECT}, {"set", Tok::SET}, {"demux", Tok::DEMUX}, {"window", Tok::WINDOW}, {"conns", Tok::CONNS},
      {"agg", Tok::AGG}, {"mux", Tok::MUX}, {"join", Tok::JOIN}, {"top", Tok::TOP}, {"sort", Tok::SORT},
      {"head", Tok::HEAD}, {"distinct", Tok::DISTINCT}, {"unnest", Tok::UNNEST}, {"sample", Tok::SAMPLE},
      {"write", Tok::WRITE}, {"left", Tok::LEFT}, {"semi", Tok::SEMI}, {"anti", Tok::ANTI}, {"one", Tok::ONE},
      {"step", Tok::STEP}, {"fill", Tok::FILL}, {"rows", Tok::ROWS}, {"moving", Tok::MOVING}, {"idle", Tok::IDLE},
      {"max", Tok::MAX}, {"from", Tok::FROM}, {"until", Tok::UNTIL},
      {"out", Tok::OUT}, {"stream", Tok::STREAM}, {"param", Tok::PARAM}, {"def", Tok::DEF}, {"op", Tok::OP},
      {"table", Tok::TABLE}, {"type", Tok::TYPE}, {"enum", Tok::ENUM}, {"import", Tok::IMPORT}, {"decode", Tok::DECODE},
      {"by", Tok::BY}, {"on", Tok::ON}, {"as", Tok::AS}, {"asc", Tok::ASC}, {"desc", Tok::DESC}, {"last", Tok::LAST},
      {"next", Tok::NEXT}, {"within", Tok::WITHIN}, {"all", Tok::ALL}, {"extends", Tok::EXTENDS}, {"when", Tok::WHEN},
      {"record", Tok::RECORD}, {"sync", Tok::SYNC}, {"at", Tok::AT}, {"bit", Tok::BIT}, {"le", Tok::LE},
      {"prefer", Tok::PREFER},
  };
  // clang-format on
  const auto found = keywords.find(word);
  return found == keywords.end() ? Tok::NAME : found->second;
}

std::string decode_string(Span literal) {
  static constexpr std::string_view kEscapes = "nrt0\\\"'";
  static constexpr std::string_view kMeanings{"\n\r\t\0\\\"'", 7};
  const std::string_view text = literal.text();
  std::string decoded;
  for (uint32_t i = 1; i + 1 < text.size(); ++i) {
    uint8_t byte = 0;
    if (text[i] != '\\') {
      decoded += text[i];
    } else if (const size_t escape = kEscapes.find(text[i + 1]); escape != std::string_view::npos) {
      decoded += kMeanings[escape];
      ++i;
    } else if (text[i + 1] == 'x' && i + 4 < text.size() &&
               std::from_chars(&text[i + 2], &text[i + 4], byte, 16).ptr == &text[i + 4]) {
      decoded += static_cast<char>(byte);
      i += 3;
    } else {
      fail({literal.file, literal.begin + i, literal.begin + i + 2}, "unknown escape in a string",
           R"(the escapes are \n \r \t \0 \\ \" and \xNN; a raw string, r"\d+", has none)");
    }
  }
  return decoded;
}

Kind kind_of_unit(Span literal) {
  const std::string_view text = literal.text();
  for (const Kind kind : {Kind::Int, Kind::Duration}) {
    if (parse_value(type_of(kind), text)) return kind;
  }
  // clang-format off
  static const std::map<std::string_view, std::string_view> units = {
      {"sec", "s"}, {"secs", "s"}, {"second", "s"}, {"seconds", "s"}, {"S", "s"},
      {"min", "m"}, {"mins", "m"}, {"minute", "m"}, {"minutes", "m"},
      {"hr", "h"}, {"hrs", "h"}, {"hour", "h"}, {"hours", "h"}, {"H", "h"}, {"day", "d"}, {"days", "d"},
      {"msec", "ms"}, {"usec", "us"}, {"µs", "us"}, {"nsec", "ns"},
      {"k", "KiB"}, {"K", "KiB"}, {"kb", "KiB"}, {"M", "MiB"}, {"mb", "MiB"}, {"G", "GiB"}, {"gb", "GiB"},
  };
  // clang-format on
  const size_t digits = text.find_first_not_of("0123456789._");
  const std::string_view unit = text.substr(std::min(digits, text.size()));
  if (!unit.empty() && parse_value(type_of(Kind::Duration), "1" + std::string(unit))) {
    fail(literal, quoted(text) + " is out of range", "a duration is a whole number of nanoseconds, up to 292 years");
  }
  const auto found = units.find(unit);
  fail(literal, quoted(text) + " is no number, duration or size",
       found != units.end() ? fmt::format("write `{}{}`", text.substr(0, digits), found->second)
                            : "the units are ns, us, ms, s, m, h and d, one at a time (`90m`), and KiB, MiB and GiB");
}

Tokens join_lines(const Tokens& tokens, const SourceFile& file) {
  Tokens joined;
  std::vector<const Token*> open;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    track_bracket(token, open);
    if (token.kind == Tok::NEWLINE) {
      while (i + 1 < tokens.size() && tokens[i + 1].kind == Tok::NEWLINE) ++i;
      const bool in_braces = !open.empty() && open.back()->kind == '{';
      if (joined.empty() || (!open.empty() && !in_braces) || continues_line(joined.back().kind) ||
          i + 1 == tokens.size() || continues_previous_line(tokens[i + 1].kind, in_braces)) {
        continue;
      }
    }
    if (token.kind == Tok::IN && !joined.empty() && joined.back().kind == Tok::NOT) {
      joined.back() = {Tok::NOT_IN, {"not in", joined.back().name.span.to(token.name.span)}};
    } else {
      joined.push_back(token);
    }
  }
  if (!open.empty()) fail(open.back()->name.span, "this " + quoted(open.back()->name.text) + " is never closed");
  const uint32_t end = joined.empty() ? 0 : joined.back().name.span.end;
  joined.push_back({Tok::YYEOF, {"", {&file, end, end}}});
  return joined;
}

}  // namespace tq
