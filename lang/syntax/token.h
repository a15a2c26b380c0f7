// Tokens, and the steps from text to syntax tree.
#pragma once

#include "lang/syntax/syntax.h"

namespace tq {

struct Token {
  int kind = 0;  // a Parser::token_kind_type
  Name name;
  Kind literal = Kind::Null;
};
using Tokens = std::vector<Token>;

// Every token, line ends included. Text that is no token throws QueryError.
Tokens scan(const SourceFile& file);

// The token for a word: a keyword, or else a name.
int word_kind(std::string_view word);
std::string decode_string(Span literal);
// For a number that touches letters: its kind, if they are a unit.
Kind kind_of_unit(Span literal);

// Drops the line ends that end nothing, pairs `not` with `in`, checks the brackets and adds the end of the file.
Tokens join_lines(const Tokens& tokens, const SourceFile& file);
// In hyphens.cc.
Tokens join_hyphens(const Tokens& tokens);
// In pasted.cc: the operator that a word such as `eq` is between two values, and the step after join_lines().
std::optional<Token> infix_word(const Token& word);
Tokens respell(const Tokens& tokens);

// `tokens[at]` does not fit. `expected` describes what would, if that is few things.
[[noreturn]] void fail_syntax(const Tokens& tokens, size_t at, const std::vector<std::string>& expected);
[[noreturn]] void fail_character(Span character);
// What to write instead of `word`, where an operator should be; empty if nothing is known of it.
std::string operator_hint(std::string_view word);
const std::vector<std::string>& operator_names();

struct Parse {
  Tokens tokens;
  size_t next = 0;
  std::vector<Declaration> declarations;
};

// The file must outlive the tree.
std::vector<Declaration> parse(const SourceFile& file);

}  // namespace tq
