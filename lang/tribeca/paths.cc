#include "lang/tribeca/paths.h"

#include <fmt/core.h>

#include "lang/bind/names.h"
#include "lang/errors/names.h"
#include "lang/syntax/token.h"
#include "types/text.h"

namespace tq {
namespace {

using Words = std::span<const Word>;

const std::map<std::string_view, std::string> kComparisonSymbols = {
    {"eq", "=="},
    {"ne", "!="},
    {"lt", "<"},
    {"lte", "<="},
    {"gt", ">"},
    {"gte", ">="},
    {"contains", "contains"},
    {"matches", "matches"},
    {"in", "in"},
};

bool is_path(const Word& word, const PathScope& scope) {
  const std::string& text = word.name.text;
  if (word.is_list || word.is_quoted || !(std::isalpha(static_cast<unsigned char>(text[0])) || text[0] == '_'))
    return false;
  return text == scope.second_name || (text.find('.') != std::string::npos && text.find(':') == std::string::npos);
}

const std::map<std::string_view, std::string> kFieldAliases = {
    {"length", "len"}, {"ip_type", "proto"}, {"ip_len", "ip.len"}};

// The default name of the column that a `stream_agg` makes of a path: `max_sum_len` for `length.sum.max`.
std::string aggregate_column_name(const std::string& path) {
  const size_t dot = path.rfind('.');
  if (dot != std::string::npos && !find_aggregates(path.substr(dot + 1)).empty()) {
    return path.substr(dot + 1) + "_" + aggregate_column_name(path.substr(0, dot));
  }
  std::string field = kFieldAliases.contains(path) ? kFieldAliases.at(path) : path;
  std::ranges::replace(field, '.', '_');
  return field;
}

// The name under which `stream` has the field `name`, if it has it.
std::optional<std::string> canonical_name(const std::string& name, Span span, Stream& stream, const Env& env) {
  const auto exists = [&](const std::string& wanted) { return find_in_record(wanted, span, env.reading(stream)); };
  if (exists(name)) return name;
  if (kFieldAliases.contains(name) && exists(kFieldAliases.at(name))) return kFieldAliases.at(name);
  if (!stream.packet && exists(aggregate_column_name(name))) return aggregate_column_name(name);
  const size_t dot = name.find('.');
  if (dot != std::string::npos && env.program->find_type(name.substr(0, dot))) {
    const std::string rest = name.substr(dot + 1);
    const std::string& bare = kFieldAliases.contains(rest) ? kFieldAliases.at(rest) : rest;
    if (exists(bare)) return bare;
  }
  std::set<std::string> found;
  const auto consider = [&](const NamedValues& columns) {
    for (const NamedValue& column : columns) {
      if (column.name.ends_with("." + name)) found.insert(column.name);
    }
  };
  consider(stream.columns);
  for (const Scope& scope : stream.scopes) consider(scope.columns);
  if (found.empty() && stream.packet) {
    std::vector<std::string> types = env.program->names_of(Declaration::Form::Type);
    for (const Protocol* protocol : all_protocols()) types.emplace_back(protocol->name);
    for (const std::string& owner : types) {
      const DeclaredType type = env.program->find_type(owner);
      if (!type || owner.starts_with('_') || find_item(type.declaration->clauses, "record")) continue;
      for (const Member& member : type.declaration->members) {
        if (member.name.text == name) found.insert(fmt::format("{}.{}", owner, name));
      }
    }
  }
  if (found.size() > 1) {
    fail(span, quoted(name) + " is a field of several layers", "write " + quoted_list({found.begin(), found.end()}));
  }
  return found.empty() ? std::nullopt : std::optional(*found.begin());
}

bool is_callable(const std::string& name, const Env& env) {
  return kComparisonSymbols.contains(name) || !find_functions(name).empty() || !find_aggregates(name).empty() ||
         name == "prev" || env.program->find(name, Declaration::Form::Def);
}

struct Path {
  TermPtr field;  // null in `p1.count`
  Type type = nullptr;
  std::vector<Name> functions;
};

Path split_path(const Name& path, const PathScope& scope) {
  const std::string owner = stream_part(path).text;
  const bool in_second = scope.second && owner == scope.second_name;
  Stream& stream = in_second ? *scope.second : scope.first;
  std::string name = path.text.substr(std::min(owner.size() + 1, path.text.size()));
  const Name whole{name, path.span};
  Path split;
  while (true) {
    std::optional<std::string> field = name.empty() ? std::nullopt : canonical_name(name, path.span, stream, scope.env);
    const bool counts_rows = !split.functions.empty() && split.functions[0].text == "count";
    const bool has_one_column =
        stream.columns.size() == 1 || (stream.columns.size() == 2 && stream.columns[0].name == "ts");
    if (name.empty() && !counts_rows && !stream.packet && has_one_column) field = stream.columns.back().name;
    if (field) {
      split.field = name_term({in_second ? owner + "." + *field : *field, path.span});
      split.type = find_in_record(*field, path.span, scope.env.reading(stream))->type;
      return split;
    }
    if (name.empty() && counts_rows) return split;
    if (name.empty()) fail(path.span, quoted(owner) + " has several fields", "name one: " + quoted(owner + ".ts"));
    const size_t dot = name.rfind('.');
    const std::string last = name.substr(dot + 1);
    if (!is_callable(last, scope.env)) {
      if (dot != std::string::npos && canonical_name(name.substr(0, dot), path.span, stream, scope.env) &&
          !scope.env.program->find_type(name.substr(0, dot))) {
        std::vector<std::string> comparisons;
        for (const auto& [word, symbol] : kComparisonSymbols) comparisons.emplace_back(word);
        if (!closest_names(last, comparisons).empty()) {
          fail(path.span, "no function " + quoted(last), "the comparisons are eq, ne, lt, lte, gt and gte");
        }
        fail_unknown_function({last, path.span}, scope.env);
      }
      fail_unknown_name({name, path.span}, scope.env.reading(stream));
    }
    split.functions.insert(split.functions.begin(), {last, path.span});
    name.resize(dot == std::string::npos ? 0 : dot);
  }
}

TermPtr lower_path(Words& words, const PathScope& scope, bool takes_all);

TermPtr lower_argument(Words& words, Type beside, const PathScope& scope) {
  if (is_path(words[0], scope)) return lower_path(words, scope, false);
  const Word& word = words[0];
  words = words.subspan(1);
  if (!word.is_list) return lower_literal(word, beside, scope.env);
  Words inner = unwrap(word).items;
  if (!inner.empty() && is_path(inner[0], scope)) return lower_path(inner, scope, true);
  Terms elements;
  for (const Word& element : inner) elements.push_back(lower_literal(element, beside, scope.env));
  return compound_term(Term::Form::List, word.name.span, word.name, std::move(elements));
}

bool needs_more_arguments(const Name& function, const Terms& args, const Env& env) {
  if (kComparisonSymbols.contains(function.text)) return args.size() < 2;
  const auto functions = find_functions(function.text);
  const auto aggregates = find_aggregates(function.text);
  const Declaration* definition = env.program->find(function.text, Declaration::Form::Def);
  if (definition) return args.size() < definition->parameters.size();
  const std::string_view signature = !aggregates.empty()  ? aggregates[0].signature
                                     : !functions.empty() ? functions[0].signature
                                                          : std::string_view();
  const std::string_view required = signature.substr(0, std::min(signature.find('['), signature.find(", ...")));
  return !args.empty() && std::ranges::count(required.substr(0, required.find(')')), ',') >= std::ssize(args);
}

// Takes a path and its arguments from the front of `words`.
TermPtr lower_path(Words& words, const PathScope& scope, bool takes_all) {
  const Descent descent(scope.env.compilation(), words[0].name.span);
  Span span = words[0].name.span;
  const Path path = split_path(words[0].name, scope);
  words = words.subspan(1);
  TermPtr term = path.field;
  for (const Name& function : path.functions) {
    Terms args;
    if (term) args.push_back(term);
    while (&function == &path.functions.back() && !words.empty() &&
           (takes_all || (!words[0].is_list && !is_path(words[0], scope)) ||
            needs_more_arguments(function, args, scope.env))) {
      span = span.to(words[0].name.span);
      args.push_back(lower_argument(words, path.type, scope));
    }
    const auto comparison = kComparisonSymbols.find(function.text);
    if (comparison != kComparisonSymbols.end() && args.size() != 2) {
      fail(span, quoted(function.text) + " takes one argument", fmt::format("write `{{{} 5}}`", function.span.text()));
    }
    term = comparison == kComparisonSymbols.end()
               ? compound_term(Term::Form::Call, span, function, std::move(args))
               : compound_term(Term::Form::Operator, span, {comparison->second, function.span}, std::move(args));
  }
  return term;
}

void lower_all(Words words, const PathScope& scope, const std::function<TermPtr(const Word&)>& lower_list,
               Terms& terms) {
  while (!words.empty()) {
    if (words[0].is_list) {
      if (const TermPtr term = lower_list(words[0])) terms.push_back(term);
      words = words.subspan(1);
    } else if (is_path(words[0], scope)) {
      terms.push_back(lower_path(words, scope, false));
    } else {
      fail(words[0].name.span, "expected a path here",
           "a path starts with its stream: " + quoted("s1." + words[0].name.text));
    }
  }
}

}  // namespace

const Word& unwrap(const Word& word) {
  return word.items.size() == 1 && word.items[0].is_list ? unwrap(word.items[0]) : word;
}

const Word* first_word(const Word& word) {
  if (!word.is_list) return &word;
  for (const Word& item : word.items) {
    const Word* first = first_word(item);
    if (first && first->name.text != "or" && first->name.text != "and" && first->name.text != "not") return first;
  }
  return nullptr;
}

Name stream_part(const Name& path) {
  const std::string stream = path.text.substr(0, path.text.find('.'));
  return {stream, {path.span.file, path.span.begin, path.span.begin + static_cast<uint32_t>(stream.size())}};
}

TermPtr lower_literal(const Word& word, Type beside, const Env& env) {
  const std::string& text = word.name.text;
  if (word.is_list) fail(word.name.span, "expected a value here");
  if (word.is_quoted) return literal_term(Kind::String, word.name);
  const bool is_time = beside && (beside->kind == Kind::Time || beside->kind == Kind::Duration);
  if (is_time && parse_value(type_of(Kind::Float), text)) {
    const std::optional<Value> seconds = parse_value(type_of(Kind::Duration), text);
    if (!seconds) fail(word.name.span, "this many seconds are out of range");
    return constant_term(Value::of(beside, seconds->as<int64_t>()), word.name.span);
  }
  for (const Kind kind :
       {Kind::Int, Kind::UInt, Kind::Float, Kind::Duration, Kind::Time, Kind::Mac, Kind::Addr, Kind::Net, Kind::Bool}) {
    if (const auto value = parse_value(type_of(kind), text, env.compilation().options.zone)) {
      return constant_term(*value, word.name.span);
    }
  }
  if (std::isdigit(static_cast<unsigned char>(text[0]))) kind_of_unit(word.name.span);
  const bool is_text = beside && beside->kind == Kind::String && !is_defined(text, env);
  return is_text ? literal_term(Kind::String, word.name) : name_term(word.name);
}

Items lower_items(const Word& list, const PathScope& scope) {
  Terms terms;
  const std::function<TermPtr(const Word&)> flatten = [&](const Word& inner) {
    lower_all(inner.items, scope, flatten, terms);
    return nullptr;
  };
  lower_all({&list, 1}, scope, flatten, terms);
  Items items;
  for (const TermPtr& term : terms) items.push_back({{}, term});
  return items;
}

TermPtr lower_condition(const Word& list, const PathScope& scope) {
  const Span span = list.name.span;
  Words words = list.is_list ? Words(unwrap(list).items) : Words(&list, 1);
  Name junction{"and", span};
  if (!words.empty() && std::set<std::string>{"and", "or", "not"}.contains(words[0].name.text)) {
    junction = words[0].name;
    words = words.subspan(1);
  }
  Terms terms;
  lower_all(
      words, scope, [&](const Word& inner) { return lower_condition(inner, scope); }, terms);
  if (junction.text == "not" && terms.size() != 1) fail(span, "`not` takes one condition");
  return compound_term(Term::Form::Operator, span, junction, std::move(terms));
}

}  // namespace tq
