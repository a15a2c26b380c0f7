// The syntax tree. It keeps what was written; the binder decides what it means.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lang/errors/diagnostic.h"
#include "types/value.h"

namespace tq {

// A name, dots included and backquotes removed, or a string's contents.
struct Name {
  std::string text;
  Span span;
};

struct Term;
using TermPtr = std::shared_ptr<const Term>;
using Terms = std::vector<TermPtr>;

struct Term {
  enum class Form : uint8_t { Literal, Constant, Name, Call, Operator, List, Range };

  Form form = Form::Literal;
  Span span;
  Name head;  // the literal's text, the name, the function or the operator
  Terms args;
  TermPtr condition;          // the `where` of a call
  Kind literal = Kind::Null;  // the kind that a literal's spelling suggests
  Value constant;
  bool parenthesized = false;
  size_t depth = 0;
};

TermPtr literal_term(Kind kind, Name text);
TermPtr constant_term(Value value, Span span);
TermPtr name_term(Name name);
// Throws QueryError if that nests too deeply.
TermPtr compound_term(Term::Form form, Span span, Name head, Terms args, TermPtr condition = nullptr);
// Chains of `and` and of `or` stay flat. `left` must not be shared yet.
TermPtr binary_term(TermPtr left, Name symbol, TermPtr right);
TermPtr parenthesized_term(const TermPtr& term, Span span);

// `NAME = EXPR`, either part optional; or a clause, which is a keyword and what follows it.
struct Item {
  Name name;
  TermPtr value;
};
using Items = std::vector<Item>;

const Item* find_item(const Items& items, std::string_view name);

struct Stage;
using Pipeline = std::vector<Stage>;

struct Stage {
  enum class Verb : uint8_t {
    Named,  // a stream, an `op` or a packet rewriter
    Nested,
    Where,
    Select,
    Set,
    Demux,
    Window,
    Conns,
    Agg,
    Mux,
    Union,
    Join,
    Top,
    Sort,
    Head,
    Distinct,
    Unnest,
    Sample,
    Write,
  };

  Verb verb = Verb::Named;
  Name head;
  Items items;  // in `top` and `sort`, an item's name is its direction
  Items keys;   // after `by`
  Items clauses;
  Pipeline inputs;

  const Item* clause(std::string_view name) const { return find_item(clauses, name); }
};

// The body of an `if`, or one case of a `switch`.
struct Branch {
  TermPtr condition;
  size_t choice = 0;  // the same for the cases of one `switch`
  bool operator==(const Branch&) const = default;
};

// A field of a declared type, or a computed one if it has no `type`. A size or count of `..` is a range with no ends.
struct Member {
  Name name;
  Name type;
  TermPtr size;
  TermPtr count;
  TermPtr value;
  Items clauses;
  std::vector<Branch> branches;  // in which it stands, outermost first
};

// A word of one of Tribeca's statements, or a list of them in braces.
struct Word {
  Name name;
  bool is_list = false;
  bool is_quoted = false;
  std::vector<Word> items;
};

struct Declaration {
  enum class Form : uint8_t {
    Pipeline,
    Out,
    Stream,
    Param,
    Def,
    Op,
    Table,
    Type,
    Enum,
    Import,
    Decode,
    Statement,
    Prefer,
    Source
  };

  Form form = Form::Pipeline;
  Name name;
  std::vector<Name> parameters;
  TermPtr value;
  Pipeline pipeline;
  Items clauses;
  std::vector<Member> members;
  std::vector<Word> words;
};

}  // namespace tq
