/* The scanner. It turns a whole file into tokens; join_lines() then decides which line ends count. */
%option reentrant 8bit never-interactive noyywrap nounput noinput nodefault warn
%option prefix="tq_scan_"
%option extra-type="tq::Scan*"

%top{
namespace tq { struct Scan; }
}

%{
#include <memory>

#include "lang/grammar.h"

namespace tq {

using T = Parser::token;

struct Scan {
  Span span;
  Tokens tokens;
  int braces = 0;  // open in the current statement
  bool is_in_set = false;

  void add(int kind, std::string text) {
    is_in_set = kind == '{' ? !tokens.empty() && tokens.back().kind == T::IN : is_in_set && kind != '}';
    tokens.push_back({kind, {std::move(text), span}});
  }
  void add(int kind) { add(kind, std::string(span.text())); }
  void literal(Kind kind) { tokens.push_back({T::LITERAL, {std::string(span.text()), span}, kind}); }
  bool at_item_start() const { return tokens.empty() || tokens.back().kind == T::NEWLINE || tokens.back().kind == ';'; }
  // Only there are pairs of hex digits taken for bytes.
  bool is_after_comparison() const {
    if (is_in_set || tokens.size() < 2) return is_in_set;
    const bool follows_name = tokens.end()[-2].kind == T::NAME || tokens.end()[-2].kind == ']';
    return tokens.back().kind == T::COMPARISON || (follows_name && infix_word(tokens.back()));
  }
};

}  // namespace tq

using tq::Kind;
using tq::T;

#define YY_USER_ACTION yyextra->span = {yyextra->span.file, yyextra->span.end, yyextra->span.end + yyleng};
#define YY_BREAK if (YY_START != TRIBECA) BEGIN(yyextra->is_after_comparison() ? OPERAND : INITIAL); break;
#define YY_FATAL_ERROR(message) throw std::bad_alloc()
%}

%x TRIBECA
%s OPERAND

BLANK    [ \t\r\f\v]|\xc2\xa0|\xe2\x80[\x80-\x8b\xaf]|\xef\xbb\xbf
/* The start of a character that has a BLANK's first byte, but is no blank and no curly quote. */
WIDE     \xc2[^\xa0]|\xe2[^\x80]|\xe2\x80[^\x80-\x8b\xaf\x98\x99\x9c\x9d]
DIGITS   [0-9]+(_[0-9]+)*
HEX      [0-9a-fA-F]
OCTET    {HEX}{2}
NUMBER   {DIGITS}(\.{DIGITS})?
IPV4     [0-9]+\.[0-9]+\.[0-9]+\.[0-9]+
GROUP    {HEX}{1,4}
GROUPS   {GROUP}(:{GROUP})*
IPV6     ({GROUP}:){7}{GROUP}|({GROUP}:){6}{IPV4}|{GROUPS}?::({GROUPS}|({GROUP}:)*{IPV4})?
ENDPOINT ({IPV4}|\[[0-9a-f:.]+\]):[0-9]+
DATE     [0-9]{4}-[0-9]{2}-[0-9]{2}
CLOCK    T[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}(:?[0-9]{2})?)?
WORD     [a-zA-Z_][a-zA-Z0-9_]*
BACKED   `[^`\n]+`
STRING   \"([^"\\\n]|\\.)*\"
VERB     source_stream|result_stream|window_filter|stream_(pipe|qual|proj|agg|demux|mux|window)

%%

<*>{BLANK}+            ;
<*>#[^\n]*             ;

{VERB}                 { if (yyextra->at_item_start()) BEGIN(TRIBECA);
                         yyextra->add(YY_START == TRIBECA ? T::STATEMENT : T::NAME); }
{WORD}                 yyextra->add(tq::word_kind(yytext));
({WORD}|{BACKED})(\.([a-zA-Z0-9_]+|{BACKED}))*  { std::string name = yytext;
                         std::erase(name, '`');
                         yyextra->add(T::NAME, name); }
{WORD}(\.[a-zA-Z0-9_]+)*\.\*  yyextra->add(T::NAME);

<OPERAND>[0-9][a-cefA-F]            yyextra->literal(Kind::Bytes);
{DIGITS}|0[xX]{HEX}+(_{HEX}+)*      yyextra->literal(Kind::Int);
{NUMBER}([eE][+-]?[0-9]+)?          yyextra->literal(Kind::Float);
{NUMBER}([a-zA-Z_]|\xc2\xb5)[a-zA-Z0-9_]*  yyextra->literal(tq::kind_of_unit(yyextra->span));
{DATE}{CLOCK}?                      yyextra->literal(Kind::Time);
{HEX}{2}(:{HEX}{2}){5}              yyextra->literal(Kind::Mac);
{IPV4}|{IPV6}|[0-9]+(\.[0-9]+){2,}  yyextra->literal(Kind::Addr);
({IPV4}|{IPV6})\/[0-9]+             yyextra->literal(Kind::Net);
(tcp|udp|sctp|[0-9]+)" "{ENDPOINT}-{ENDPOINT}  yyextra->literal(Kind::Flow);
<OPERAND>{OCTET}(:{OCTET})+|{OCTET}(\.{OCTET}){5}|{HEX}{4}(\.{HEX}{4}){2}  yyextra->literal(Kind::Bytes);
<OPERAND>{OCTET}(-{OCTET}){5}       { const bool is_arithmetic = !std::strpbrk(yytext, "abcdefABCDEF");
                                      if (is_arithmetic) { yyless(2); yyextra->span.end = yyextra->span.begin + 2; }
                                      yyextra->literal(is_arithmetic ? Kind::Int : Kind::Bytes); }
{STRING}               yyextra->add(T::STRING, tq::decode_string(yyextra->span));
r\"[^"\n]*\"           yyextra->add(T::STRING, std::string(yytext + 2, yyleng - 3));

"&&"                   yyextra->add(T::AND, "and");
"||"                   yyextra->add(T::OR, "or");
"^^"                   yyextra->add(T::XOR, "xor");
"~"                    yyextra->add(T::COMPARISON, "matches");
"!"                    yyextra->add(T::NOT, "not");
"=="|"!="|"<="|">="|"<"|">"  yyextra->add(T::COMPARISON);
"<<"|">>"              yyextra->add(T::SHIFT);
"??"                   yyextra->add(T::COALESCE);
"//"                   yyextra->add(T::FLOOR_DIVIDE);
".."                   yyextra->add(T::DOTS);
[-+*/%&|=,;:()\[\]{}]  yyextra->add(yytext[0]);
\n                     yyextra->add(T::NEWLINE);

<TRIBECA>{
"{"                    { ++yyextra->braces; yyextra->add('{'); }
"}"                    { --yyextra->braces; yyextra->add('}'); }
[\n;]                  { if (yyextra->braces <= 0) { BEGIN(INITIAL); yyextra->add(T::NEWLINE); } }
{STRING}               yyextra->add(T::STRING, tq::decode_string(yyextra->span));
([^ \t\r\f\v\n{}";#\xc2\xe2]|{WIDE})([^ \t\r\f\v\n{};\xc2\xe2]|{WIDE})*  yyextra->add(T::WORD);
}

<*>[\xc0-\xff][\x80-\xbf]*|.  tq::fail_character(yyextra->span);

%%

tq::Tokens tq::scan(const SourceFile& file) {
  Scan state{{&file}};
  yyscan_t scanner = nullptr;
  if (yylex_init_extra(&state, &scanner) != 0) throw std::bad_alloc();
  const std::unique_ptr<void, int (*)(yyscan_t)> owner(scanner, yylex_destroy);
  yy_scan_bytes(file.text.data(), static_cast<int>(file.text.size()), scanner);
  yylex(scanner);
  return std::move(state.tokens);
}
