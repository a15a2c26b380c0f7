#include "lang/declared/layout.h"

#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/fields.h"
#include "plan/elements.h"
#include "plan/resolve.h"

namespace tq {
namespace {

// Whether `value` is null, or false, wherever `bytes` is null.
bool vanishes_with(Expr value, Expr bytes, int depth = 0) {
  if (value == bytes || value->is_null()) return true;
  if (layer_of(bytes) && layer_of(value) == layer_of(bytes) && value->args == bytes->args) return true;
  if (depth > 8) return false;
  const auto vanishes = [&](Expr arg) { return vanishes_with(arg, bytes, depth + 1); };
  if (value->kind == ExprKind::If) return vanishes(value->args[1]) && vanishes(value->args[2]);
  if (value->kind == ExprKind::Coalesce || value->is_call("_list")) return std::ranges::all_of(value->args, vanishes);
  const bool is_strict = value->kind == ExprKind::Retype || (value->kind == ExprKind::Call && !is_comparison(value));
  return is_strict && std::ranges::any_of(value->args, vanishes);
}

Layout& add_layout(std::shared_ptr<Layout>& slot, DeclaredType type, const Env& env) {
  slot = std::make_shared<Layout>();
  slot->type = type;
  slot->env = {.program = env.program, .layout = slot.get(), .built_in = type.protocol != nullptr};
  return *slot;
}

}  // namespace

uint8_t layer_of(Expr value) { return value->overload ? value->overload->layer : 0; }

Layout& Layout::over(DeclaredType type, Expr bytes, const Env& env) {
  std::shared_ptr<Layout>& slot = env.program->layout_slot(type, bytes);
  if (slot) return *slot;
  const Items& clauses = type.declaration->clauses;
  for (const char* word : {"extends", "at"}) {
    if (const Item* clause = find_item(clauses, word)) {
      fail(clause->name.span,
           fmt::format("a type that is a field of another, or a file's record, takes no `{}`", word));
    }
  }
  add_layout(slot, type, env).start = bytes;
  return *slot;
}

Layout& Layout::in_packet(DeclaredType type, Expr packet, const Env& env) {
  const Name& name = type.declaration->name;
  std::shared_ptr<Layout>& slot = env.program->layout_slot(type, packet);
  if (slot && !slot->start) fail(name.span, "the place of " + quoted(name.text) + " depends on itself");
  if (slot) return *slot;
  const Descent descent(env.compilation(), name.span);
  Layout& layout = add_layout(slot, type, env);
  layout.env.packet = packet;
  if (const Item* extends = find_item(type.declaration->clauses, "extends")) {
    const Name& wanted = extends->value->head;
    const DeclaredType parent = env.program->find_type(wanted.text, type.protocol || wanted.text == name.text);
    if (!parent) {
      std::vector<std::string> names = env.program->names_of(Declaration::Form::Type);
      for (const Protocol* protocol : all_protocols()) names.emplace_back(protocol->name);
      fail(wanted.span, "no type " + quoted(wanted.text),
           suggest(wanted.text, names, "`tq fields` lists the protocols"));
    }
    layout.parent = &in_packet(parent, packet, env);
  }
  if (const Item* at = find_item(type.declaration->clauses, "at")) {
    // Its own fields mean nothing yet, so this sees its parent's.
    Env outside = layout.env;
    if (layout.parent) outside.layout = layout.parent;
    const Expr bytes = bind_term(*at->value, outside);
    layout.start = convert(env.pool(), bytes, type_of(Kind::Bytes));
    if (!layout.start) fail(at->value->span, "a type starts `at` bytes, but this is of type " + bytes->type->name);
  } else {
    layout.start = layout.parent ? layout.parent->payload() : env.pool().call("bytes_of", {packet}, captured_bytes());
  }
  return layout;
}

Expr Layout::guard() {
  if (guard_) return guard_;
  ExprPool& pool = env.pool();
  const Name& name = type.declaration->name;
  // A condition may read the type's own fields.
  if (is_binding_guard_) return pool.boolean(true);
  is_binding_guard_ = true;
  Exprs alternatives;
  const Item* when = find_item(type.declaration->clauses, "when");
  alternatives.push_back(when ? bind_condition(*when->value, env) : pool.boolean(true));
  // A query that is used as an operator follows its caller's `decode` too.
  for (Program* program = env.program; program && env.packet; program = type.protocol ? program->caller : nullptr) {
    for (const Declaration* item : program->items) {
      if (item->form != Declaration::Form::Decode || item->name.text != name.text) continue;
      alternatives.push_back(bind_condition(*item->value, {.program = program, .packet = env.packet}));
    }
  }
  is_binding_guard_ = false;
  const Expr inherited = !parent                               ? pool.boolean(true)
                         : vanishes_with(start, parent->start) ? parent->guard()
                                                               : parent->presence();
  return guard_ = pool.all_of({inherited, pool.any_of(alternatives)});
}

Expr Layout::presence() {
  // A built-in protocol needs a byte of its header. Any other type applies wherever its conditions hold.
  if (parent && !type.protocol && !find_item(type.declaration->clauses, "at")) {
    return env.pool().all_of({parent->presence(), guard()});
  }
  if (const uint8_t flag = layer_of(start)) {
    const Expr test = test_layers(env.pool(), start->args[0], flag);
    test->spelling = type.declaration->name.text;
    return env.pool().all_of({guard(), test});
  }
  const bool always_starts =
      start->is_call("bytes_of") || start->is_call("_frame") || start == env.compilation().any_record();
  return env.pool().all_of({guard(), always_starts ? env.pool().boolean(true) : env.pool().is_not_null(start)});
}

Expr Layout::member(const std::string& name) {
  const Expr value = unguarded_member(name);
  if (!value) return nullptr;
  const Expr guarded =
      env.pool().choose(vanishes_with(value, start) ? guard() : presence(), value, env.pool().null(value->type));
  env.program->set_record_type(guarded, env.program->record_type_of(value));
  return guarded;
}

Expr Layout::unguarded_member(const std::string& name) {
  if (!start) return nullptr;
  const std::vector<Member>& members = type.declaration->members;
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i].name.text == name) return bind(i).value;
  }
  for (size_t i = 0; i < members.size(); ++i) {
    const std::string& owner = members[i].name.text;
    if (!name.starts_with(owner) || name[owner.size()] != '.' || slots_[i].is_binding) continue;
    if (const Expr value = find_record_member(bind(i).value, name.substr(owner.size() + 1), env)) return value;
  }
  return parent ? parent->unguarded_member(name) : nullptr;
}

const Layout::Slot& Layout::bind(size_t index) {
  Slot& slot = slots_[index];
  if (slot.value) return slot;
  const Member& member = type.declaration->members[index];
  if (slot.is_binding) {
    fail(member.name.span, quoted(member.name.text) + " depends on itself",
         "a size or an offset can use only fields that do not come after it");
  }
  const Descent descent(env.compilation(), member.name.span);
  slot.is_binding = true;
  if (member.value) {
    const Item* as = find_item(member.clauses, "as");
    slot.value =
        apply_as(member, bind_term(*member.value, env, as ? find_enum(as->value->head.text, env) : nullptr), env);
  } else {
    bind_field(index, slot);
  }
  const std::string& owner = type.declaration->name.text;
  if (slot.value->spelling.empty())
    slot.value->spelling = owner == "_short" ? member.name.text : owner + "." + member.name.text;
  slot.is_binding = false;
  return slot;
}

}  // namespace tq
