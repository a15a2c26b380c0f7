#include "lang/syntax/syntax.h"

#include <fmt/core.h>

#include "lang/limits.h"

namespace tq {

TermPtr literal_term(Kind kind, Name text) {
  const Span span = text.span;
  return std::make_shared<Term>(Term{.span = span, .head = std::move(text), .literal = kind});
}

TermPtr constant_term(Value value, Span span) {
  return std::make_shared<Term>(Term{.form = Term::Form::Constant, .span = span, .constant = std::move(value)});
}

TermPtr name_term(Name name) {
  const Span span = name.span;
  return std::make_shared<Term>(Term{.form = Term::Form::Name, .span = span, .head = std::move(name)});
}

TermPtr compound_term(Term::Form form, Span span, Name head, Terms args, TermPtr condition) {
  size_t depth = condition ? condition->depth : 0;
  for (const TermPtr& arg : args) depth = std::max(depth, arg->depth);
  if (depth >= kDeepestNesting) {
    fail(head.span, fmt::format("this expression nests more than {} deep", kDeepestNesting), "split it with `set`");
  }
  return std::make_shared<Term>(
      Term{form, span, std::move(head), std::move(args), std::move(condition), Kind::Null, Value(), false, depth + 1});
}

TermPtr binary_term(TermPtr left, Name symbol, TermPtr right) {
  const Span span = left->span.to(right->span);
  const bool continues_chain = (symbol.text == "and" || symbol.text == "or") && left->form == Term::Form::Operator &&
                               left->head.text == symbol.text && right->depth < left->depth;
  if (!continues_chain) {
    return compound_term(Term::Form::Operator, span, std::move(symbol), {std::move(left), std::move(right)});
  }
  const auto chain = std::const_pointer_cast<Term>(left);
  chain->span = span;
  chain->args.push_back(std::move(right));
  return chain;
}

TermPtr parenthesized_term(const TermPtr& term, Span span) {
  auto copy = std::make_shared<Term>(*term);
  copy->span = span;
  copy->parenthesized = true;
  return copy;
}

const Item* find_item(const Items& items, std::string_view name) {
  const auto found = std::ranges::find_if(items, [&](const Item& item) { return item.name.text == name; });
  return found == items.end() ? nullptr : &*found;
}

}  // namespace tq
