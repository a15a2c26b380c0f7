/* The grammar. Most keywords are also names; the binder checks which clauses go together. */
%require "3.6"
%language "c++"
%expect 0
%define api.namespace {tq}
%define api.parser.class {Parser}
%define api.value.type variant
%define api.value.automove
%define api.location.type {tq::Span}
%define parse.error custom
%define parse.lac full
%locations
%param {Parse& state}

%code requires {
#include "lang/syntax/members.h"
#include "lang/syntax/token.h"
}

%code {
#define YYLLOC_DEFAULT(span, parts, count) \
  (span) = (count) ? YYRHSLOC(parts, 1).to(YYRHSLOC(parts, count)) \
                   : Span{YYRHSLOC(parts, 0).file, YYRHSLOC(parts, 0).end, YYRHSLOC(parts, 0).end}

namespace tq {
namespace {

using Verb = Stage::Verb;
using Form = Declaration::Form;

int yylex(Parser::value_type* value, Span* span, Parse& state) {
  const Token& token = state.tokens[state.next++];
  *span = token.name.span;
  if (token.kind == Parser::token::LITERAL) {
    value->emplace<TermPtr>(literal_term(token.literal, token.name));
  } else if (token.kind != Parser::token::YYEOF) {
    value->emplace<Name>(token.name);
  }
  return token.kind;
}

template <class T>
std::vector<T> appended(std::vector<T> list, T element) {
  list.push_back(std::move(element));
  return list;
}

Items joined(Items first, const Items& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TermPtr operator_term(Span span, Name symbol, Terms args) {
  return compound_term(Term::Form::Operator, span, std::move(symbol), std::move(args));
}

}  // namespace
}  // namespace tq
}

%token <TermPtr> LITERAL "a literal"
%token <Name> NAME "a name" STRING "a string" WORD "a word" STATEMENT "a statement" NEWLINE "the end of the line"
%token <Name> COMPARISON "a comparison" SHIFT "a shift" COALESCE "`??`" FLOOR_DIVIDE "`//`" DOTS "`..`"
%token <Name> '-' '+' '*' '/' '%' '&' '|' '=' ',' ';' ':' '(' ')' '[' ']' '{' '}'
%token <Name> AND OR XOR NOT IN NOT_IN IS WHERE TRUE FALSE NULL_WORD "`null`"
%token <Name> SELECT SET DEMUX WINDOW CONNS AGG MUX JOIN TOP SORT HEAD DISTINCT UNNEST SAMPLE WRITE LEFT SEMI ANTI
%token <Name> STEP FILL ROWS MOVING IDLE MAX FROM UNTIL ONE BIT
%token <Name> OUT STREAM PARAM DEF OP TABLE TYPE ENUM IMPORT DECODE PREFER SOURCE
%token <Name> BY ON AS ASC DESC LAST NEXT WITHIN ALL EXTENDS WHEN RECORD SYNC AT LE

%left OR
%left XOR
%left AND
%precedence NOT
%nonassoc COMPARISON IN NOT_IN IS
%left COALESCE
%left '&'
%left SHIFT
%left '+' '-'
%left '*' '/' '%' FLOOR_DIVIDE
%precedence NEGATE
%precedence '['

%nterm <Name> name stream_name plain_name operator_word window_word join_word direction
%nterm <TermPtr> expr literal size plain_size window_size element condition field_size field_count extent offset
%nterm <Terms> exprs arguments elements
%nterm <Item> item ordering window_clause type_clause modifier
%nterm <Items> items keys orderings names window_clauses type_clauses modifiers join_kind one alias on range
%nterm <Stage> stage input
%nterm <Pipeline> pipeline inputs
%nterm <Declaration> declaration source
%nterm <BodyLine> member
%nterm <BodyLines> members member_list
%nterm <std::vector<Name>> parameters parameter_list
%nterm <Word> word
%nterm <std::vector<Word>> words

%%

file: entry | file end entry;
end: NEWLINE | ';';
entry: %empty | declaration { state.declarations.push_back($1); };

declaration:
  pipeline { $$ = {.form = Form::Pipeline, .pipeline = $1}; $$.name = $$.pipeline[0].head; }
| OUT name '=' pipeline { $$ = {.form = Form::Out, .name = $2, .pipeline = $4}; }
| STREAM name '=' pipeline { $$ = {.form = Form::Stream, .name = $2, .pipeline = $4}; }
| PARAM name '=' expr { $$ = {.form = Form::Param, .name = $2, .value = $4}; }
| DEF name parameters '=' expr { $$ = {.form = Form::Def, .name = $2, .parameters = $3, .value = $5}; }
| OP name parameters '=' pipeline { $$ = {.form = Form::Op, .name = $2, .parameters = $3, .pipeline = $5}; }
| TABLE name '=' STRING { $$ = {.form = Form::Table, .name = $2, .value = literal_term(Kind::String, $4)}; }
| PREFER name '=' expr { $$ = {.form = Form::Prefer, .name = $2, .value = $4}; }
| source
| source '{' members '}' { $$ = with_body($1, $3); }
| IMPORT STRING { $$ = {.form = Form::Import, .name = $2}; }
| TYPE name type_clauses '{' members '}' { $$ = with_body({.form = Form::Type, .name = $2, .clauses = $3}, $5); }
| ENUM name '{' members '}' { $$ = with_body({.form = Form::Enum, .name = $2}, $4); }
| DECODE name WHEN expr { $$ = {.form = Form::Decode, .name = $2, .value = $4}; }
| STATEMENT words { $$ = {.form = Form::Statement, .name = $1, .words = $2}; }
;

source: SOURCE name '=' STRING { $$ = {.form = Form::Source, .name = $2, .value = literal_term(Kind::String, $4)}; };

parameters: %empty {} | '(' ')' {} | '(' parameter_list ')' { $$ = $2; };
parameter_list: name { $$ = {$1}; } | parameter_list ',' name { $$ = appended($1, $3); };

/* Pipelines */

pipeline: stage { $$ = {$1}; } | pipeline '|' stage { $$ = appended($1, $3); };

input:
  stream_name { $$ = {Verb::Named, $1}; }
| '(' pipeline ')' { $$ = {.verb = Verb::Nested, .head = {"", @$}, .inputs = $2}; }
;
inputs: input { $$ = {$1}; } | inputs ',' input { $$ = appended($1, $3); };

stage:
  input
| stream_name '(' ')' { $$ = {Verb::Named, $1}; }
| stream_name '(' items ')' { $$ = {Verb::Named, $1, $3}; }
| WHERE expr { $$ = {Verb::Where, $1, {{{}, $2}}}; }
| SELECT items { $$ = {Verb::Select, $1, $2}; }
| SET items { $$ = {Verb::Set, $1, $2}; }
| DEMUX items { $$ = {Verb::Demux, $1, $2}; }
| WINDOW window_size window_clauses { $$ = {Verb::Window, $1, {{{}, $2}}, {}, $3}; }
| WINDOW window_clauses { $$ = {Verb::Window, $1, {}, {}, $2}; }
| CONNS window_clauses { $$ = {Verb::Conns, $1, {}, {}, $2}; }
| AGG items keys { $$ = {Verb::Agg, $1, $2, $3}; }
| MUX { $$ = {Verb::Mux, $1}; }
| MUX names { $$ = {Verb::Mux, $1, $2}; }
| MUX '(' inputs ')' { $$ = {.verb = Verb::Union, .head = $1, .inputs = $3}; }
| join_kind JOIN one input alias on range {
    $$ = {Verb::Join, $2, {}, {}, joined(joined(joined(joined($1, $3), $5), $6), $7), {$4}};
  }
| TOP size BY orderings { $$ = {Verb::Top, $1, {{{}, $2}}, $4}; }
| SORT orderings { $$ = {Verb::Sort, $1, {}, $2}; }
| HEAD size { $$ = {Verb::Head, $1, {{{}, $2}}}; }
| DISTINCT items { $$ = {Verb::Distinct, $1, $2}; }
| UNNEST item { $$ = {Verb::Unnest, $1, {$2}}; }
| SAMPLE size '/' size keys { $$ = {Verb::Sample, $1, {{{}, $2}, {{}, $4}}, $5}; }
| WRITE size { $$ = {Verb::Write, $1, {{{}, $2}}}; }
;

item: expr { $$ = {{}, $1}; } | name '=' expr { $$ = {$1, $3}; };
items: item { $$ = {$1}; } | items ',' item { $$ = appended($1, $3); };
keys: %empty {} | BY items { $$ = $2; };
names: name { $$ = {{$1}}; } | names ',' name { $$ = appended($1, Item{$3}); };

direction: %empty {} | ASC | DESC;
ordering: expr direction { $$ = {$2, $1}; };
orderings: ordering { $$ = {$1}; } | orderings ',' ordering { $$ = appended($1, $3); };

window_clauses: %empty {} | window_clauses window_clause { $$ = appended($1, $2); };
window_clause:
  FILL { $$ = {$1}; } | ROWS { $$ = {$1}; } | MOVING { $$ = {$1}; }
| STEP size { $$ = {$1, $2}; } | IDLE size { $$ = {$1, $2}; } | MAX size { $$ = {$1, $2}; }
| FROM expr { $$ = {$1, $2}; } | UNTIL expr { $$ = {$1, $2}; }
;

join_kind: %empty {} | join_word { $$ = {{$1}}; };
one: %empty {} | ONE { $$ = {{$1}}; };
alias: %empty {} | AS name { $$ = {{$1, name_term($2)}}; };
on: %empty {} | ON expr { $$ = {{$1, $2}}; };
range:
  %empty {}
| ALL { $$ = {{$1}}; }
| LAST size { $$ = {{$1, $2}}; }
| LAST size ROWS { $$ = {{$1, $2}, {$3}}; }
| NEXT size { $$ = {{$1, $2}}; }
| WITHIN size { $$ = {{$1, $2}}; }
;

/* Declared types */

type_clauses: %empty {} | type_clauses type_clause { $$ = appended($1, $2); };
type_clause:
  EXTENDS name { $$ = {$1, name_term($2)}; }
| AT expr { $$ = {$1, $2}; } | WHEN expr { $$ = {$1, $2}; } | RECORD expr { $$ = {$1, $2}; } | SYNC literal { $$ = {$1, $2}; }
;

members: member_list | member_list member { $$ = appended($1, $2); };
member_list: %empty {} | members separator { $$ = $1; };
separator: end | ',';
member:
  name { $$.member = {$1}; }
| name ':' name field_size field_count modifiers { $$.member = {$1, $3, $4, $5, nullptr, $6}; }
| name '=' expr modifiers { $$.member = {.name = $1, .value = $3, .clauses = $4}; }
| NAME expr { $$ = {BodyLine::Form::Directive, {.name = $1, .value = $2}}; }
| NAME UNTIL STRING { $$ = {BodyLine::Form::Directive, {.name = $1, .value = literal_term(Kind::String, $3), .clauses = {{$2}}}}; }
| NAME expr '{' members '}' { $$ = {BodyLine::Form::Block, {.name = $1, .value = $2}, $4}; }
| NAME '{' members '}' { $$ = {BodyLine::Form::Block, {$1}, $3}; }
;
extent: expr | DOTS { $$ = compound_term(Term::Form::Range, @$, $1, {}); };
field_size: %empty {} | '(' extent ')' { $$ = $2; };
field_count: %empty {} | '[' extent ']' { $$ = $2; };
modifiers: %empty {} | modifiers modifier { $$ = appended($1, $2); };
modifier:
  LE { $$ = {$1}; }
| AS name { $$ = {$1, name_term($2)}; }
| AT window_size { $$ = {$1, $2}; }
| AT BIT size { $$ = {$2, $3}; }
| WITHIN expr { $$ = {$1, $2}; } | UNTIL expr { $$ = {$1, $2}; } | FROM expr { $$ = {$1, $2}; }
| NAME expr { $$ = {$1, $2}; }
;

/* Tribeca's statements */

words: %empty {} | words word { $$ = appended($1, $2); };
word:
  WORD { $$ = {$1}; }
| STRING { $$ = {.name = $1, .is_quoted = true}; }
| '{' words '}' { $$ = {.name = {"", @$}, .is_list = true, .items = $2}; }
;

/* Expressions */

plain_size: literal | '(' expr ')' { $$ = parenthesized_term($2, @$); };
size: plain_size | name { $$ = name_term($1); };
window_size: plain_size | plain_name { $$ = name_term($1); } | operator_word { $$ = name_term($1); };

literal:
  LITERAL
| STRING { $$ = literal_term(Kind::String, $1); }
| TRUE { $$ = literal_term(Kind::Bool, $1); }
| FALSE { $$ = literal_term(Kind::Bool, $1); }
| NULL_WORD { $$ = literal_term(Kind::Null, $1); }
;

expr:
  size
| name '(' arguments condition ')' { $$ = compound_term(Term::Form::Call, @$, $1, $3, $4); }
| '[' ']' { $$ = compound_term(Term::Form::List, @$, $1, {}); }
| '[' elements trailing_comma ']' { $$ = compound_term(Term::Form::List, @$, $1, $2); }
| expr '[' expr ']' { $$ = operator_term(@$, {"[]", @2}, {$1, $3}); }
| expr '[' offset ':' ']' { $$ = operator_term(@$, {"[:]", @2}, {$1, $3}); }
| expr '[' offset ':' expr ']' { $$ = operator_term(@$, {"[:]", @2}, {$1, $3, $5}); }
| '-' expr %prec NEGATE { $$ = operator_term(@$, $1, {$2}); }
| NOT expr { $$ = operator_term(@$, $1, {$2}); }
| expr IS NULL_WORD { $$ = operator_term(@$, {"is null", @2}, {$1}); }
| expr IS NOT NULL_WORD { $$ = operator_term(@$, {"is not null", @2}, {$1}); }
| expr OR expr { $$ = binary_term($1, $2, $3); }
| expr XOR expr { $$ = binary_term($1, $2, $3); }
| expr AND expr { $$ = binary_term($1, $2, $3); }
| expr COMPARISON expr { $$ = binary_term($1, $2, $3); }
| expr IN expr { $$ = binary_term($1, $2, $3); }
| expr NOT_IN expr { $$ = binary_term($1, $2, $3); }
| expr COALESCE expr { $$ = binary_term($1, $2, $3); }
| expr '&' expr { $$ = binary_term($1, $2, $3); }
| expr SHIFT expr { $$ = binary_term($1, $2, $3); }
| expr '+' expr { $$ = binary_term($1, $2, $3); }
| expr '-' expr { $$ = binary_term($1, $2, $3); }
| expr '*' expr { $$ = binary_term($1, $2, $3); }
| expr '/' expr { $$ = binary_term($1, $2, $3); }
| expr '%' expr { $$ = binary_term($1, $2, $3); }
| expr FLOOR_DIVIDE expr { $$ = binary_term($1, $2, $3); }
;

offset: expr | %empty { $$ = constant_term(Value::integer(0), @$); };
exprs: expr { $$ = {$1}; } | exprs ',' expr { $$ = appended($1, $3); };
arguments: %empty {} | exprs;
condition: %empty {} | WHERE expr { $$ = $2; };
element: expr | expr DOTS expr { $$ = compound_term(Term::Form::Range, @$, $2, {$1, $3}); };
elements: element { $$ = {$1}; } | elements ',' element { $$ = appended($1, $3); };
trailing_comma: %empty | ',';

/* Names */

plain_name:
  NAME | OUT | STREAM | PARAM | DEF | OP | TABLE | TYPE | ENUM | IMPORT | DECODE | PREFER
| BY | ON | AS | ASC | DESC | LAST | NEXT | WITHIN | ALL | EXTENDS | WHEN | RECORD | SYNC | AT | LE
;
window_word: STEP | FILL | ROWS | MOVING | IDLE | MAX | FROM | UNTIL;
join_word: LEFT | SEMI | ANTI;
operator_word: SELECT | SET | DEMUX | WINDOW | CONNS | AGG | MUX | JOIN | TOP | SORT | HEAD | DISTINCT | UNNEST | SAMPLE | WRITE;
stream_name: plain_name | window_word | join_word | BIT;
name: stream_name | operator_word | ONE;

%%

namespace tq {

void Parser::report_syntax_error(const context& place) const {
  symbol_kind_type kinds[YYNTOKENS];
  std::vector<std::string> expected;
  for (int i = 0, count = place.expected_tokens(kinds, YYNTOKENS); i < count; ++i) expected.push_back(symbol_name(kinds[i]));
  fail_syntax(state.tokens, state.next - 1, expected);
}

void Parser::error(const Span& span, const std::string& message) { fail(span, message); }

std::vector<Declaration> parse(const SourceFile& file) {
  Parse state{respell(join_lines(join_hyphens(scan(file)), file))};
  Parser(state).parse();
  return std::move(state.declarations);
}

}  // namespace tq
