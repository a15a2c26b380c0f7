#include "lang/syntax/members.h"

#include "base/spelling.h"

namespace tq {
namespace {

const std::vector<std::string> kDirectives = {"size",     "align",   "ports", "check", "probe",   "service",
                                              "frame",    "keep",    "body",  "skip",  "inside",  "pair",
                                              "response", "request", "inner", "link",  "refusal", "remember"};

TermPtr body_operator(const char* symbol, Span span, Terms args) {
  return compound_term(Term::Form::Operator, span, {symbol, span}, std::move(args));
}

class BodyFlattener {
 public:
  explicit BodyFlattener(Declaration& declaration) : declaration_(declaration) {}

  void add(const BodyLines& lines) {
    for (const BodyLine& line : lines) {
      const Name& word = line.member.name;
      if (line.form != BodyLine::Form::Member && declaration_.form == Declaration::Form::Enum)
        fail(word.span, "an enum's member is a name and a number", "write " + quoted(word.text + " = 1"));
      if (line.form == BodyLine::Form::Member) {
        add_member(line.member);
      } else if (line.form == BodyLine::Form::Directive) {
        add_directive(line.member);
      } else if (word.text == "if" && line.member.value) {
        add_branch({line.member.value, ++choices_}, line.lines);
      } else if (word.text == "switch" && line.member.value) {
        add_switch(line);
      } else {
        fail(word.span, quoted(word.text) + " starts no block here",
             "the blocks are `if COND { ... }` and `switch TAG { case 1 { ... }, default { ... } }`");
      }
    }
  }

 private:
  void add_member(Member member) {
    member.branches = branches_;
    if (const Item* condition = find_item(member.clauses, "if")) {
      member.branches.push_back({condition->value, ++choices_});
      std::erase_if(member.clauses, [](const Item& clause) { return clause.name.text == "if"; });
    }
    for (const Item& clause : member.clauses) {
      const std::string& word = clause.name.text;
      if (std::ranges::count(std::array{"le", "as", "at", "bit", "within", "until", "from", "align"}, word)) continue;
      fail(clause.name.span, quoted(word) + " means nothing after a field",
           "a field can have `le`, `as`, `at`, `if`, `within`, `until`, `from` and `align`; a comma or a new line ends "
           "it");
    }
    declaration_.members.push_back(std::move(member));
  }

  void add_directive(const Member& line) {
    const Name& word = line.name;
    if (!std::ranges::count(kDirectives, word.text)) {
      fail(word.span, quoted(word.text) + " is no field, and nothing that a type can state",
           suggest(word.text, kDirectives, "a field is written " + quoted(word.text + ": u16")));
    }
    if (!branches_.empty())
      fail(word.span, quoted(word.text) + " holds for the whole type", "move it out of the block");
    if (!line.clauses.empty() && word.text != "frame") fail(line.clauses[0].name.span, "only `frame` takes `until`");
    declaration_.clauses.push_back({word, line.clauses.empty() ? line.value : frame_until(line.value)});
  }

  static TermPtr frame_until(const TermPtr& delimiter) {
    const Span span = delimiter->span;
    return compound_term(Term::Form::Call, span, {"_size_through", span}, {name_term({"this", span}), delimiter});
  }

  void add_branch(const Branch& branch, const BodyLines& lines) {
    branches_.push_back(branch);
    add(lines);
    branches_.pop_back();
  }

  void add_switch(const BodyLine& block) {
    const TermPtr& tag = block.member.value;
    const size_t choice = ++choices_;
    Terms others = {body_operator("is not null", tag->span, {tag})};
    for (const BodyLine& line : block.lines) {
      const Name& word = line.member.name;
      const TermPtr& values = line.member.value;
      const bool is_default = word.text == "default" && !values && &line == &block.lines.back();
      if (line.form != BodyLine::Form::Block || !(is_default || (word.text == "case" && values)))
        fail(word.span, "a `switch` holds only cases",
             "write `case 1 { ... }` or `case [2, 3] { ... }`, and last `default { ... }`");
      if (is_default)
        return add_branch({others.size() > 1 ? body_operator("and", word.span, others) : others[0], choice},
                          line.lines);
      const TermPtr matches =
          body_operator(values->form == Term::Form::List ? "in" : "==", values->span, {tag, values});
      others.push_back(body_operator("not", values->span, {matches}));
      add_branch({matches, choice}, line.lines);
    }
  }

  Declaration& declaration_;
  std::vector<Branch> branches_;
  size_t choices_ = 0;
};

}  // namespace

Declaration with_body(Declaration declaration, const BodyLines& body) {
  BodyFlattener(declaration).add(body);
  return declaration;
}

}  // namespace tq
