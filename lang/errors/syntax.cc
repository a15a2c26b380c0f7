// Messages for text that does not parse, with hints for the habits of SQL, tshark and tcpdump.
#include <fmt/core.h>

#include <map>

#include "base/ascii.h"
#include "lang/grammar.h"
#include "lang/syntax/token.h"

namespace tq {
namespace {

using Hints = std::map<std::string_view, std::string_view>;
using TokenKind = Parser::token;

std::string find_hint(const Hints& hints, std::string_view word) {
  const auto found = hints.find(lower_case(word));
  return found == hints.end() ? "" : std::string(found->second);
}

constexpr std::string_view kBpfHint =
    "this looks like a capture filter: give it with `-f 'tcp port 80'`, or write `where tcp.port == 80`";

// Words that other languages put between two values.
const Hints kInfixHints = {
    {"between", "write a range: `len in [100..200]`"},
    {"like", R"(write `x contains "text"`, or `x matches "^regex"`)"},
    {"as", "a column is named before its value: `total = sum(len)`"},
    {"from", "there is no `from`: name the input with `-r FILE`, and a stream at the start: `NAME | select ...`"},
    {"group", "write the keys after the aggregates: `agg count() by src`"},
    {"order", "write `| sort x desc`, or `| top 10 by x`"},
    {"limit", "write `| head 10`"},
    {"having", "filter after the aggregate: `agg n = count() by src | where n > 10`"},
    {"port", kBpfHint},
    {"portrange", "write `where tcp.port in [1..1023]`, or give the capture filter with `-f`"},
    {"host", "write `where src == 10.0.0.1 or dst == 10.0.0.1`, or give the capture filter with `-f 'host 10.0.0.1'`"},
    {"net", "write `where src in 10.0.0.0/8`, or give the capture filter with `-f 'net 10.0.0.0/8'`"},
};

// The operator, or other item, in which a syntax error lies, and how it is written.
const Hints kUsageHints = {
    {"where", "write `where CONDITION`, such as `where tcp.dstport == 443`"},
    {"select", "write `select ts, src, bits = len * 8`"},
    {"set", "write `set NAME = EXPR, ...`"},
    {"demux", "write `demux src, dst`"},
    {"window", "write `window 5s`, `window 30s step 10s`, `window 100 rows`, `window 5s moving` or `window idle 60s`"},
    {"conns", "write `conns`, or `conns idle 5m`"},
    {"agg", "write `agg count(), bytes = sum(len) by src`"},
    {"mux", "write `mux`, `mux KEY` or `mux(A, B)`"},
    {"join",
     "write `join B on src == B.dst last 5s`; the range is `last`, `next`, `within` or `all`, or none for a table"},
    {"top", "write `top 10 by bytes`"},
    {"sort", "write `sort bytes desc, src`"},
    {"head", "write `head 10`"},
    {"distinct", "write `distinct src, dst`"},
    {"unnest", "write `unnest address = dns.a`"},
    {"sample", "write `sample 1/100`, or `sample 1/100 by flow`"},
    {"write", R"(write `write "out.csv"`)"},
    {"out", "write `out NAME = PIPELINE`"},
    {"stream", "write `stream NAME = PIPELINE`"},
    {"param", "write `param NAME = 10`"},
    {"def", "write `def NAME(ARG) = EXPR`"},
    {"op", "write `op NAME(ARG) = OPERATOR | OPERATOR`"},
    {"table", R"(write `table NAME = "file.csv"`)"},
    {"import", R"(write `import "file.tq"`)"},
    {"type", "write `type NAME extends udp when CONDITION { seq: u32, name: string(8) }`"},
    {"enum", "write `enum NAME { A = 1, B = 2 }`"},
    {"decode", "write `decode dns when udp.port == 5300`"},
};

bool ends_item(const Token& token) {
  return token.kind == TokenKind::NEWLINE || token.kind == ';' || token.kind == TokenKind::YYEOF;
}

// The first token of the operator or item that holds tokens[at].
size_t stage_start(const Tokens& tokens, size_t at) {
  int depth = 0;
  for (size_t i = at; i > 0; --i) {
    const Token& before = tokens[i - 1];
    depth += (before.kind == ')') - (before.kind == '(');
    if (depth <= 0 && (before.kind == '|' || ends_item(before))) return i;
    const bool named = i >= 3 && before.kind == '=' &&
                       (tokens[i - 3].kind == TokenKind::OUT || tokens[i - 3].kind == TokenKind::STREAM);
    if (named) return i;
  }
  return 0;
}

std::string hint_for_pair(const Token& before, const Token& token, const Token& first) {
  const std::string& text = token.name.text;
  if (token.kind == '*' && before.kind == '(') return "write `count()`";
  if (token.kind == '*' && before.kind == TokenKind::SELECT) return "leave `select` out to keep every column";
  if (before.kind == TokenKind::DISTINCT && &before != &first) return "write `count_distinct(x)`, or `| distinct x`";
  if (before.kind == TokenKind::BY && first.kind == TokenKind::AGG) return "name an aggregate: `agg count() by src`";
  if (token.kind == '=' && first.kind != TokenKind::TYPE) return "to compare, write `==`";
  if (text == ">" && before.name.text == "<") return "write `!=`";
  if (token.kind == TokenKind::COMPARISON && first.kind == TokenKind::WHERE && before.kind != token.kind &&
      &before != &first) {
    return "comparisons do not chain: write `a < x and x < b`, or `x in [a..b]`";
  }
  if (token.kind == ',' && first.kind == TokenKind::WHERE) {
    return "a list is in square brackets, `dport in [80, 443]`, and conditions are joined by `and`";
  }
  if (token.kind == ':' && before.kind == TokenKind::LITERAL) {
    return R"(bytes such as 16:03 go after a comparison; elsewhere write a string: `"\x16\x03"`)";
  }
  if (token.kind == TokenKind::DOTS) return "a range goes in a list: `[1..1023]`";
  if (token.kind == TokenKind::BY && first.kind == TokenKind::SELECT) return "write `agg count() by src`";
  return find_hint(kInfixHints, before.name.text == "port" || before.name.text == "host" || before.name.text == "net"
                                    ? before.name.text
                                    : text);
}

std::string syntax_hint(const Tokens& tokens, size_t at) {
  const size_t start = stage_start(tokens, at);
  const Token& first = tokens[start];
  const Token& token = tokens[at];
  if (at == start) {
    if (token.kind == TokenKind::FLOOR_DIVIDE || token.kind == '-' || token.kind == '/')
      return "a comment starts with `#`";
    if (token.kind == TokenKind::NOT) return "a condition goes after `where`";
    if (token.kind == TokenKind::LITERAL && at) return "`|` joins operators; for bits, write one mask, such as `0x12`";
    return "an operator goes here, such as `where`, `select` or `agg`";
  }
  const std::string usage = find_hint(kUsageHints, first.name.text);
  for (const Token* word : {&first, &token}) {
    const std::string lower = lower_case(word->name.text);
    if (word->kind == TokenKind::NAME && word_kind(lower) != TokenKind::NAME && !kInfixHints.contains(lower)) {
      return "keywords are in lower case: " + quoted(lower) + (word == &first && !usage.empty() ? "; " + usage : "");
    }
  }
  if (usage.empty() && first.kind != '(' && first.kind != TokenKind::STATEMENT) {
    if (std::string hint = operator_hint(first.name.text); !hint.empty()) return hint;
    if (token.kind == '=' && at == start + 1) return "start with `out`, `stream`, `param`, `def` or `set`";
    if (std::string hint = find_hint(kInfixHints, token.name.text); hint.find("capture") != std::string::npos)
      return hint;
    const bool is_condition = token.kind == TokenKind::COMPARISON || token.kind == TokenKind::AND ||
                              token.kind == TokenKind::OR || token.kind == TokenKind::XOR ||
                              token.kind == TokenKind::IN;
    const std::string where =
        "a condition goes after `where`: `where " + first.name.text + " " + token.name.text + " ...`";
    return is_condition ? where : suggest(first.name.text, operator_names(), "operators are joined by `|`");
  }
  if (std::string hint = hint_for_pair(tokens[at - 1], token, first); !hint.empty()) return hint;
  if (std::ranges::count(operator_names(), token.name.text)) return "put `|` before " + quoted(token.name.text);
  return usage;
}

// The grammar's names for the tokens that would fit, as a user would say them.
std::string describe_expected(const std::vector<std::string>& expected) {
  constexpr size_t kMostListed = 4;
  const auto has = [&](std::string_view name) { return std::ranges::count(expected, name) > 0; };
  if (has("WHERE") && has("SELECT") && !has("a literal")) return ", expected an operator";
  if (has("a literal") && has("a name")) return ", expected a value";
  if (has("a name")) return ", expected a name";
  if (expected.size() > kMostListed) return "";
  std::string list;
  for (const std::string& name : expected) {
    const bool is_keyword = name[0] >= 'A' && name[0] <= 'Z';
    list += list.empty() ? ", expected " : " or ";
    list += name[0] == '\'' ? quoted(name.substr(1, 1)) : is_keyword ? quoted(lower_case(name)) : name;
  }
  return list;
}

}  // namespace

const std::vector<std::string>& operator_names() {
  static const std::vector<std::string> names = {
      "where", "select", "set",      "demux",  "window", "conns", "agg",    "mux",        "join", "top",
      "sort",  "head",   "distinct", "unnest", "sample", "decap", "defrag", "reassemble", "write"};
  return names;
}

std::string operator_hint(std::string_view word) {
  static const Hints hints = {
      {"filter", "write `where CONDITION`"},
      {"grep", R"(write `where payload contains "text"`)"},
      {"project", "write `select a, b`"},
      {"fields", "write `select a, b`"},
      {"cut", "write `select a, b`"},
      {"count", "aggregates go after `agg`: `agg count()`, or `agg count() by src`"},
      {"sum", "aggregates go after `agg`: `agg sum(len)`"},
      {"stats", "write `agg count() by src`"},
      {"summarize", "write `agg count() by src`"},
      {"aggregate", "write `agg count() by src`"},
      {"groupby", "write `agg count() by src`"},
      {"take", "write `head 10`"},
      {"uniq", "write `distinct src`, or `agg count() by src`"},
  };
  const std::string hint = find_hint(hints, word);
  return hint.empty() && word.size() > 2 ? find_hint(kInfixHints, word) : hint;
}

void fail_syntax(const Tokens& tokens, size_t at, const std::vector<std::string>& expected) {
  const Token& token = tokens[at];
  const std::string what = token.kind == TokenKind::YYEOF     ? "end of the query"
                           : token.kind == TokenKind::NEWLINE ? "end of the line"
                                                              : quoted(token.name.span.text());
  fail(token.name.span, "unexpected " + what + describe_expected(expected), syntax_hint(tokens, at));
}

void fail_character(Span character) {
  static const Hints hints = {
      {"'", R"(strings are in double quotes: "text")"},
      {"“", R"(this is a curly quote, as word processors make; write a plain ")"},
      {"”", R"(this is a curly quote, as word processors make; write a plain ")"},
      {"‘", R"(this is a curly quote, as word processors make; write a plain ")"},
      {"’", R"(this is a curly quote, as word processors make; write a plain ")"},
      {"–", "this is a dash, as word processors make; write a plain -"},
      {"—", "this is a dash, as word processors make; write a plain -"},
      {"−", "this is a typographic minus; write a plain -"},
      {"^", "write `bit_xor(a, b)`"},
      {"$", "a `param` is used by its bare name"},
      {"?", "write `if(condition, a, b)`, or `a ?? b` for the first that is not null"},
      {".", "a number starts and ends with a digit: `0.5`"},
      {"\\", "to go on, start the next line with `|`"},
  };
  const std::string_view text = character.text();
  if (text == "\"" || text == "`") fail(character, "this quote is not closed on its line");
  const auto byte = static_cast<uint8_t>(text[0]);
  if (byte < ' ' || byte == 0x7f || (byte >= 0x80 && text.size() == 1)) {
    fail(character, fmt::format("unexpected byte 0x{:02x}", byte), "a query is text; name a capture with `-r`");
  }
  const std::string hint = find_hint(hints, text);
  fail(character, "unexpected character " + quoted(text),
       hint.empty() && byte >= 0x80 ? "put a name with other letters in backquotes" : hint);
}

}  // namespace tq
