// A declared type as the format of a raw file: the size, the sync bytes and the time of its records.
#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"
#include "plan/evaluator.h"
#include "plan/resolve.h"

namespace tq {
namespace {

std::string sync_bytes(const Term& term, const Env& env) {
  const std::string& text = term.head.text;
  if (term.literal == Kind::String && !text.empty()) return text;
  const Value value = term.literal == Kind::Int ? bind_constant(term, env) : Value();
  if (value.is_null())
    fail(term.span, "`sync` takes the bytes that start a record", R"(write `sync 0x7e7e` or `sync "AB"`)");
  const size_t digits = text.starts_with("0x") ? text.size() - 2 - std::ranges::count(text, '_') : 0;
  const size_t size =
      std::clamp<size_t>(std::max((digits + 1) / 2, (std::bit_width(value.as<uint64_t>()) + 7UL) / 8), 1, 8);
  std::string bytes;
  for (size_t i = size; i-- > 0;) bytes += static_cast<char>(value.as<uint64_t>() >> (8 * i));
  return bytes;
}

// The sort field of a raw record.
Expr record_time(Layout& layout, const Env& env) {
  Expr ts = layout.unguarded_member("ts");
  if (!ts) return env.pool().null(type_of(Kind::Time));
  const Type type = ts->type;
  if (type->kind == Kind::Time || type->kind == Kind::Duration) return resolve_call(env.pool(), "time", {ts});
  const auto name_of = [](const Member& member) { return member.name.text; };
  const Member& member = *std::ranges::find(layout.type.declaration->members, "ts", name_of);
  constexpr std::string_view kHint =
      "name the field otherwise and give its unit: `micros: u64`, then `ts = 1970-01-01 + micros * 1us`";
  if (!type->is_number()) fail(member.name.span, "`ts` must be a time, but is of type " + type->name, kHint);
  const bool is_narrow = type->is_integer() && (ts->bits <= 32 || member.type.text == "i32");
  env.compilation().warn(member.name.span,
                         fmt::format("`ts` is a number, and is taken for {} since 1970",
                                     type->is_integer() && !is_narrow ? "nanoseconds" : "seconds"),
                         kHint);
  if (is_narrow) ts = resolve_call(env.pool(), "*", {ts, env.pool().integer(kSecond)});
  return resolve_call(env.pool(), "time", {ts});
}

// Evaluates one expression over raw records, outside the graph.
class RecordReader {
 public:
  RecordReader(Expr element, Expr value) : evaluator_({element}, report_), step_(evaluator_.compile(value)) {}

  Column read(std::span<const Bytes> records) {
    const Column input{type_of(Kind::Bytes), records.data()};
    return evaluator_.evaluate(step_, evaluator_.begin({&input, 1}, first_rows(records.size())));
  }

 private:
  Report report_;
  Evaluator evaluator_;
  Evaluator::Step* step_;
};

}  // namespace

RecordFormat bind_record_format(DeclaredType type, const Env& env) {
  const Declaration& declaration = *type.declaration;
  const Item* record = find_item(declaration.clauses, "record");
  if (!record) {
    fail(declaration.name.span, quoted(declaration.name.text) + " does not describe a file's records",
         "give it a size: " + quoted("type " + declaration.name.text + " record 64 { ... }"));
  }
  const Expr element = env.compilation().any_record();
  Layout& layout = Layout::over(type, element, env);
  RecordFormat format{declaration.name.text, type.protocol ? type.protocol->link_type : kLinkRawRecord};
  const Expr given = bind_term(*record->value, layout.env);
  const Expr size = given->type->is_integer() ? convert(env.pool(), given, type_of(Kind::Int)) : nullptr;
  if (!size) fail(record->value->span, "a record's size must be an int, but this is of type " + given->type->name);
  if (size->is_constant()) {
    format.fixed_size = bind_count(*record->value, env);
  } else {
    format.size_of = [reader = std::make_shared<RecordReader>(element, size)](Bytes start) {
      const Column sizes = reader->read({&start, 1});
      return sizes.nulls[0] ? std::nullopt : std::optional(sizes.as<int64_t>()[0]);
    };
  }
  if (const Item* sync = find_item(declaration.clauses, "sync")) format.sync = sync_bytes(*sync->value, env);

  const auto reader = std::make_shared<RecordReader>(element, record_time(layout, env));
  format.times_of = [reader](std::span<const Bytes> records) { return reader->read(records); };
  return format;
}

}  // namespace tq
