// Reads the text of -P NAME=VALUE as a value of the param's type.
#include <fmt/core.h>

#include "lang/bind/program.h"
#include "types/text.h"

namespace tq {
namespace {

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string_view unwrapped(std::string_view text, char open, char close) {
  return text.size() >= 2 && text.front() == open && text.back() == close ? text.substr(1, text.size() - 2) : text;
}

// In a quoted element of a list, as in CSV, a quote is written twice.
size_t closing_quote(std::string_view text) {
  size_t at = text.find('"', text.find('"') + 1);
  while (at != text.npos && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

std::string unquoted(std::string_view piece) {
  std::string text(unwrapped(piece, '"', '"'));
  if (text.size() == piece.size()) return text;
  for (size_t at = 0; (at = text.find("\"\"", at)) != text.npos;) text.erase(at++, 1);
  return text;
}

// The literal or name in the default that shows the type of its elements, or of itself.
const Term& example_in(const Term& term) {
  const auto is_float = [](const TermPtr& arg) { return example_in(*arg).literal == Kind::Float; };
  if (const auto found = std::ranges::find_if(term.args, is_float); found != term.args.end())
    return example_in(**found);
  return term.args.empty() ? term : example_in(*term.args[0]);
}

class OverrideParser {
 public:
  OverrideParser(const Declaration& param, std::string_view whole, const TimeZone& zone)
      : param_(param), example_(example_in(*param.value)), whole_(whole), zone_(zone) {}

  TermPtr scalar(std::string_view text) const {
    const Span span = param_.value->span;
    if (example_.form == Term::Form::Name) {
      const std::optional<Value> number = parse_value(type_of(Kind::Int), text);
      return number ? constant_term(*number, span) : name_term({std::string(text), span});
    }
    for (const Kind kind : kinds()) {
      // A bare number would read as seconds, which is a guess.
      if (kind == Kind::Duration && text != "0" && parse_value(type_of(Kind::Float), text)) continue;
      if (const auto value = parse_value(type_of(kind), text, zone_)) return constant_term(*value, span);
    }
    throw UsageError(fmt::format("-P {}={}: {} is no {}\nhint: the default, at {}, is {}", param_.name.text, whole_,
                                 quoted(text), type_of(kinds()[0])->name, place_of(span), quoted(span.text())));
  }

  TermPtr list() const {
    const Name head{"[", param_.value->span};
    Terms elements;
    for (std::string_view rest = unwrapped(trimmed(whole_), '[', ']'); !trimmed(rest).empty();) {
      const size_t after_quote = trimmed(rest).starts_with('"') ? closing_quote(rest) : 0;
      const size_t comma = std::min(rest.find(',', after_quote), rest.size());
      const std::string_view piece = trimmed(rest.substr(0, comma));
      rest.remove_prefix(std::min(comma + 1, rest.size()));
      const size_t dots = example_.literal == Kind::String ? std::string_view::npos : piece.find("..");
      elements.push_back(dots == std::string_view::npos
                             ? scalar(unquoted(piece))
                             : compound_term(Term::Form::Range, head.span, head,
                                             {scalar(piece.substr(0, dots)), scalar(piece.substr(dots + 2))}));
    }
    return compound_term(Term::Form::List, head.span, head, std::move(elements));
  }

 private:
  std::vector<Kind> kinds() const {
    switch (example_.literal) {
      case Kind::Addr: return {Kind::Addr, Kind::Net};
      case Kind::Int: return {Kind::Int, Kind::UInt};
      case Kind::Null:  // an empty list, or null, gives no type
        return {Kind::Int, Kind::Float, Kind::Duration, Kind::Time, Kind::Mac, Kind::Addr, Kind::Net, Kind::String};
      default: return {example_.literal};
    }
  }

  const Declaration& param_;
  const Term& example_;
  std::string_view whole_;
  const TimeZone& zone_;
};

}  // namespace

bool is_condition_param(const Declaration& param) {
  const std::initializer_list<std::string_view> comparisons = {"==", "!=", "<", "<=", ">", ">="};
  return param.value->form == Term::Form::Operator && std::ranges::count(comparisons, param.value->head.text);
}

TermPtr parse_override(const Declaration& param, std::string_view text, Compilation& compilation) {
  if (is_condition_param(param)) {
    const std::string flag = "-P " + param.name.text;
    const std::vector<Declaration>& items = compilation.parse_text(flag, fmt::format("where {}", text));
    if (items.size() != 1 || items[0].pipeline.size() != 1) throw UsageError(flag + " takes one condition");
    return items[0].pipeline[0].items[0].value;
  }
  const OverrideParser parser(param, text, compilation.options.zone);
  return param.value->form == Term::Form::List ? parser.list() : parser.scalar(text);
}

}  // namespace tq
