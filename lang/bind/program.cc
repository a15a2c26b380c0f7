#include "lang/bind/program.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/text_file.h"
#include "lang/limits.h"
#include "lang/syntax/token.h"

namespace tq {
namespace {

using Form = Declaration::Form;

Form namespace_of(Form form) {
  if (form == Form::Out || form == Form::Table || form == Form::Op || form == Form::Source) return Form::Stream;
  if (form == Form::Param) return Form::Def;
  return form == Form::Enum ? Form::Type : form;
}

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&free)> real(realpath(path.c_str(), nullptr), free);
  return real ? real.get() : path;
}

}  // namespace

std::string read_query_file(const std::string& path) {
  // The limit is on the text, and UTF-32 takes four times as much.
  return read_text_file(path, 4 * kLargestQueryFile);
}

std::string beside(const SourceFile& file, const std::string& path) {
  return path.starts_with('/') ? path : file.path.substr(0, file.path.rfind('/') + 1) + path;
}

Program::Program(Compilation& compilation, const QueryText& query, bool takes_options)
    : compilation(compilation), name(query.name), takes_options_(takes_options) {
  std::vector<std::string> importing = {real_path(query.path)};
  load(compilation.parse_text(query.path, query.text), importing);
}

void Program::load(const std::vector<Declaration>& declarations, std::vector<std::string>& importing) {
  for (const Declaration& declaration : declarations) {
    if (declaration.form != Form::Import) {
      if (importing.size() > 1) imported.insert(&declaration);
      declare(declaration);
      continue;
    }
    const Span span = declaration.name.span;
    const Descent descent(compilation, span);
    const std::string path = beside(*span.file, declaration.name.text);
    const std::string real = real_path(path);
    if (std::ranges::count(importing, real)) fail(span, quoted(path) + " imports itself, directly or through others");
    if (!loaded_.insert(real).second) continue;
    compilation.options.on_file(path);
    std::string text;
    try {
      text = read_query_file(path);
    } catch (const RunError& error) {
      fail(span, error.what(), "an import's path is relative to the file that names it");
    }
    imports.push_back({declaration.name.text, path, text});
    importing.push_back(real);
    load(compilation.parse_text(path, std::move(text)), importing);
    importing.pop_back();
  }
}

void Program::declare(const Declaration& declaration) {
  items.push_back(&declaration);
  const Form form = declaration.form;
  if (form == Form::Pipeline || form == Form::Decode || form == Form::Statement) return;
  const Name& declared = declaration.name;
  if (namespace_of(form) == Form::Stream) {
    if (std::ranges::count(operator_names(), declared.text) || declared.text == "one") {
      fail(declared.span, quoted(declared.text) + " is the name of an operator", "choose another name");
    }
    if (declared.text == "packets" && form != Form::Out) fail(declared.span, "`packets` is the name of the source");
  }
  const auto [earlier, added] = by_name_.emplace(std::pair(namespace_of(form), declared.text), &declaration);
  if (!added) {
    fail(declared.span, quoted(declared.text) + " is defined twice",
         "the first is at " + place_of(earlier->second->name.span));
  }
  if (form != Form::Param && form != Form::Table && form != Form::Source) return;
  for (const auto& [param, text] : compilation.options.params) {
    if (param != declared.text || !takes_options_) continue;
    compilation.note_param_use(param);
    overrides_[&declaration] = form == Form::Param ? parse_override(declaration, text, compilation)
                                                   : literal_term(Kind::String, {text, declaration.value->span});
  }
}

const Declaration* Program::find(std::string_view wanted, Form form) const {
  const auto found = by_name_.find({namespace_of(form), std::string(wanted)});
  return found != by_name_.end() && found->second->form == form ? found->second : nullptr;
}

std::vector<std::string> Program::names_of(Form form) const {
  std::vector<std::string> names;
  for (const Declaration* item : items) {
    if (item->form == form) names.push_back(item->name.text);
  }
  return names;
}

TermPtr Program::value_of(const Declaration& declaration) const {
  const auto found = overrides_.find(&declaration);
  return found == overrides_.end() ? declaration.value : found->second;
}

std::string Program::path_of(const Declaration& table) const {
  const std::string path = value_of(table)->head.text;
  return overrides_.contains(&table) ? path : beside(*table.name.span.file, path);
}

const Stream& Program::stream_of(const Declaration& declaration, const Name& name,
                                 const std::function<Stream()>& bind) {
  const Descent descent(compilation, declaration.name.span);
  const auto [slot, is_new] = streams_.try_emplace(&declaration);
  if (is_new) slot->second = bind();
  if (!slot->second) fail(name.span, quoted(name.text) + " reads itself");
  return *slot->second;
}

bool Program::is_binding(const Declaration& declaration) const {
  const auto found = streams_.find(&declaration);
  return found != streams_.end() && !found->second;
}

DeclaredType Program::record_type_of(Expr value) const {
  const auto found = record_types_.find(value);
  return found == record_types_.end() ? DeclaredType() : found->second;
}

void Program::set_record_type(Expr value, DeclaredType type) {
  if (type) record_types_[value] = type;
}

DeclaredType Program::find_type(std::string_view wanted, bool built_in_only) const {
  if (const Declaration* own = built_in_only ? nullptr : find(wanted, Form::Type)) return {own};
  return {compilation.find_built_in(wanted, Form::Type), find_protocol(wanted)};
}

}  // namespace tq
