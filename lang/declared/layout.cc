#include "lang/declared/layout.h"

#include <fmt/core.h>

#include "lang/bind/terms.h"
#include "lang/declared/applications.h"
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

std::vector<uint16_t> ports_of(DeclaredType type, const Env& env) {
  std::vector<uint16_t> numbers;
  const Item* ports = find_item(type.declaration->clauses, "ports");
  if (!ports) return numbers;
  for (const TermPtr& port : ports->value->form == Term::Form::List ? ports->value->args : Terms{ports->value}) {
    const int64_t number = bind_count(*port, env);
    if (number > 65535) fail(port->span, "a port is at most 65535");
    numbers.push_back(static_cast<uint16_t>(number));
  }
  return numbers;
}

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
    DeclaredType parent = env.program->find_type(wanted.text, type.protocol || wanted.text == name.text);
    if (!parent && wanted.text == "transport") parent = env.program->find_type("_transport", true);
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
  } else if (find_item(type.declaration->clauses, "frame")) {
    layout.start = resolve_call(env.pool(), "_message_bytes", {packet});
  } else {
    layout.start = layout.parent ? layout.parent->payload() : env.pool().call("bytes_of", {packet}, captured_bytes());
  }
  layout.cut_to_size();
  return layout;
}

void Layout::cut_to_size() {
  const bool is_framed = find_item(type.declaration->clauses, "frame");
  if (!is_framed && !find_item(type.declaration->clauses, "size")) return;
  uncut = std::make_shared<Layout>(*this);
  uncut->env.layout = uncut.get();
  ExprPool& pool = env.pool();
  if (!is_framed) {
    start = resolve_call(pool, "_at_most", {start, uncut->size()});
    return;
  }
  // The terms of a condition run in any order, so no guard beside the call would keep other protocols from being
  // counted.
  const Expr size = pool.coalesce(uncut->stated_size("frame"), pool.integer(-1));
  start = resolve_call(pool, "_framed", {start, env.packet, size, uncut->guard()});
}

Expr Layout::stated_size(std::string_view word) {
  const Item* item = find_item(type.declaration->clauses, word);
  return item ? bind_size(*item->value) : nullptr;
}

Expr Layout::stated_condition(std::string_view word) const {
  const Item* item = find_item(type.declaration->clauses, word);
  return item ? bind_condition(*item->value, env) : nullptr;
}

Expr Layout::chosen() {
  Exprs alternatives;
  if (const Expr when = stated_condition("when")) alternatives.push_back(when);
  // A query that is used as an operator follows its caller's `decode` too.
  for (Program* program = env.program; program && env.packet; program = type.protocol ? program->caller : nullptr) {
    for (const Declaration* item : program->items) {
      if (item->form != Declaration::Form::Decode || item->name.text != type.declaration->name.text) continue;
      alternatives.push_back(bind_condition(*item->value, {.program = program, .packet = env.packet}));
    }
  }
  return env.pool().any_of(alternatives);
}

Expr Layout::guard() {
  if (uncut) return uncut->guard();
  if (guard_) return guard_;
  ExprPool& pool = env.pool();
  const Items& clauses = type.declaration->clauses;
  // A condition may read the type's own fields.
  if (is_binding_guard_) return pool.boolean(true);
  is_binding_guard_ = true;
  Exprs alternatives = {chosen()};
  if (const Item* ports = find_item(clauses, "ports"); ports && env.packet) {
    for (const char* port : {"sport", "dport"}) {
      const Expr value = built_in_field(port, env.packet, ports->name.span, env);
      for (const int64_t number : ports_of(type, env))
        alternatives.push_back(resolve_call(pool, "==", {value, pool.integer(number)}));
    }
  }
  const Expr probe = stated_condition("probe");
  if (probe) alternatives.push_back(probe);
  if (const Expr inside = stated_condition("inside")) alternatives.push_back(inside);
  if (env.packet && find_item(clauses, "frame"))
    alternatives.push_back(resolve_call(pool, "_is_message_of", {env.packet, pool.integer(message_tag(type))}));
  const bool is_general = !probe && !find_item(clauses, "when") && !find_item(clauses, "ports");
  const Expr check = stated_condition("check");
  is_binding_guard_ = false;
  const Expr inherited = !parent                               ? pool.boolean(true)
                         : vanishes_with(start, parent->start) ? parent->guard()
                                                               : parent->presence();
  return guard_ = pool.all_of({inherited, is_general ? pool.boolean(true) : pool.any_of(alternatives),
                               check ? check : pool.boolean(true)});
}

Expr Layout::presence() {
  // Cutting a message is what counts one that is split, or is not alone in its segment.
  if (uncut) return env.pool().all_of({uncut->presence(), env.pool().is_not_null(start)});
  // A built-in protocol needs a byte of its header. Any other type applies wherever its conditions hold.
  if (parent && !type.protocol && !find_item(type.declaration->clauses, "at") &&
      !find_item(type.declaration->clauses, "frame")) {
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
  // Several branches may each have a member of one name.
  Expr any = nullptr;
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i].name.text != name) continue;
    if (members[i].branches.empty()) return bind(i).value;
    const bool is_last = std::ranges::none_of(std::span(members).subspan(i + 1),
                                              [&](const Member& later) { return later.name.text == name; });
    if (slots_[i].is_binding && (any || !is_last)) continue;
    const Expr value = bind(i).value;
    if (any && (any->type != value->type ||
                env.program->record_type_of(any).declaration != env.program->record_type_of(value).declaration)) {
      fail(members[i].name.span, fmt::format("{} is of another type here than in an earlier branch", quoted(name)));
    }
    any = any ? env.pool().coalesce(any, value) : value;
    env.program->set_record_type(any, env.program->record_type_of(value));
  }
  if (any) return any;
  for (size_t i = 0; i < members.size(); ++i) {
    const std::string& owner = members[i].name.text;
    if (!name.starts_with(owner) || name[owner.size()] != '.' || slots_[i].is_binding) continue;
    if (const Expr value = find_record_member(unguarded_member(owner), name.substr(owner.size() + 1), env))
      return value;
  }
  if (const Expr remembered = find_remembered(name, type, env)) return remembered;
  return parent ? parent->unguarded_member(name) : nullptr;
}

const Layout::Slot& Layout::bind(size_t index) {
  Slot& slot = slots_[index];
  if (slot.value && !slot.is_binding) return slot;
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
  Exprs conditions;
  for (const Branch& branch : member.branches) conditions.push_back(bind_condition(*branch.condition, env));
  const DeclaredType inner = env.program->record_type_of(slot.value);
  slot.value = env.pool().choose(env.pool().all_of(conditions), slot.value, env.pool().null(slot.value->type));
  env.program->set_record_type(slot.value, inner);
  const std::string& owner = type.declaration->name.text;
  if (slot.value->spelling.empty())
    slot.value->spelling = owner == "_short" ? member.name.text : owner + "." + member.name.text;
  slot.is_binding = false;
  return slot;
}

}  // namespace tq
