#include "lang/declared/applications.h"

#include "lang/bind/terms.h"
#include "lang/bind/trackers.h"
#include "lang/declared/byte_guard.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"
#include "plan/evaluator_pool.h"
#include "plan/resolve.h"
#include "protocols/decode/layers.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

// A longer message is cut here, and counted.
constexpr size_t kLongestDeclaredMessage = 128 << 10;
// Up to so many bytes may be too few for a `check`, and up to so many for a `probe`.
constexpr size_t kBytesForACheck = 64;
constexpr size_t kBytesForAProbe = ApplicationProtocol::kBytesForAProbe;

// What a type states, as expressions over a packet, the bytes at which a message starts, and what is remembered.
enum Stated : uint8_t {
  kCheck,
  kIsCertain,
  kFrame,
  kKeep,
  kBody,
  kIsRefusal,
  kSkip,
  kPair,
  kIsRequest,
  kIsResponse,
  kRemember
};

// A message whose type states `remember` has two facts under this tag: what its sender left, and what the other side
// did.
int64_t remembered_tag(uint32_t type_tag) { return int64_t{type_tag} << 8 | 'R'; }
constexpr int64_t kNothing = NumberFacts<0>::kMissing;

class DeclaredApplication {
 public:
  DeclaredApplication(ExprPool& exprs, const Exprs& inputs, const Exprs& stated, uint32_t tag)
      : stated(stated), tag(tag), guard(exprs, stated[kIsCertain], inputs[1]), pool_(inputs, stated) {}

  // The values for one message.
  class Reading {
   public:
    Reading(DeclaredApplication& owner, const Packet& packet, Bytes bytes, int64_t own = kNothing,
            int64_t peer = kNothing)
        : owner_(owner),
          compiled_(owner.pool_.lease(owner.unread_)),
          bytes_(bytes),
          remembered_{own, peer},
          is_nothing_{own == kNothing, peer == kNothing} {
      const Column inputs[] = {{type_of(Kind::Packet), &packet},
                               {type_of(Kind::Bytes), &bytes_},
                               {type_of(Kind::Int), &remembered_[0], &is_nothing_[0]},
                               {type_of(Kind::Int), &remembered_[1], &is_nothing_[1]}};
      selection_ = compiled_->evaluator.begin(inputs, first_rows(1));
    }
    // Null if the value is, or if the type does not state it.
    const void* cell(Stated which) {
      if (!owner_.stated[which]) return nullptr;
      const Column column = compiled_->evaluate(which, selection_);
      return column.nulls[0] ? nullptr : column.data;
    }
    template <class T>
    std::optional<T> get(Stated which) {
      const void* found = cell(which);
      return found ? std::optional(load<T>(found)) : std::nullopt;
    }
    bool holds(Stated which) { return get<bool>(which).value_or(false); }

   private:
    DeclaredApplication& owner_;
    EvaluatorPool::Lease compiled_;
    Bytes bytes_;
    int64_t remembered_[2];
    uint8_t is_nothing_[2];
    Selection selection_;
  };

  Fit probe(const PayloadSample& sample, bool is_expected) {
    if (!is_expected && sample.bytes.size >= kBytesForAProbe && !guard.may_hold(sample.bytes)) return Fit::NotMine;
    Reading message(*this, *sample.packet, sample.bytes);
    if (message.holds(kIsCertain)) return Fit::Certain;
    if (is_expected && message.holds(kCheck)) return Fit::Plausible;
    if (!sample.is_tcp || !stated[kFrame] || sample.bytes.size >= (is_expected ? kBytesForACheck : kBytesForAProbe))
      return Fit::NotMine;
    return message.get<uint64_t>(kFrame).value_or(UINT64_MAX) > sample.bytes.size ? Fit::Unsure : Fit::NotMine;
  }

  const Exprs stated;
  const uint32_t tag;
  const ByteGuard guard;

 private:
  Report unread_;  // what a probe overflows or finds cut is no loss
  EvaluatorPool pool_;
};

class DeclaredParser final : public MessageParser {
 public:
  explicit DeclaredParser(DeclaredApplication& type) : type_(type) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    if (!(context.packet->layers.flags & kHasTcp)) {
      Reading message = read(bytes, context);
      if (message.holds(kCheck)) add(message, {}, context);
      return {};
    }
    if (body_ends_[context.side].size) return pass_body(bytes, body_ends_[context.side]);
    Reading message = read(bytes, context);
    const std::optional<int64_t> size = message.get<int64_t>(kFrame);
    // Many protocols can go over to TLS, whose records need not hold their delimiter.
    if (!size) return bytes.text().starts_with("\x16\x03") ? ParseStep::foreign() : ParseStep::wait_for(bytes.size + 1);
    if (*size <= 0) return ParseStep::foreign();
    const size_t wanted = std::clamp<int64_t>(message.get<int64_t>(kKeep).value_or(*size), 1, *size);
    const size_t kept = std::min(wanted, kLongestDeclaredMessage);
    if (bytes.size >= std::min(kept, kBytesForACheck) && !message.holds(kCheck)) return ParseStep::foreign();
    if (bytes.size < kept)
      return ParseStep::wait_for(bytes.size < kBytesForACheck ? std::min(kept, kBytesForACheck) : kept);
    if (kept < wanted) context.give_up();
    const uint64_t body_size = start_body(message, body_ends_[context.side]);
    add(message, bytes.first(kept), context);
    return {.used = kept, .skip = *size - kept + body_size};
  }

  void interrupt(Break why, Bytes held, std::optional<Skipped> body, ParseContext& context) override {
    // What was lost may have been any number of requests or responses.
    if (why < Break::Closed) answered_ = asked_;
    // A gap within a body loses no message, unless the body's end is in it too.
    if (std::exchange(body_ends_[context.side], {}).size && why != Break::Gap) return;
    if (why == Break::Cut && !held.empty()) {
      Reading message = read(held, context);
      if (message.holds(kCheck)) return add(message, held, context);
    }
    MessageParser::interrupt(why, held, body, context);
  }

  bool is_in_body(Side side) const override { return body_ends_[side].size; }

 private:
  using Reading = DeclaredApplication::Reading;
  struct Delimiter {
    std::array<char, 30> text;
    uint8_t size;
    uint8_t matched;  // how much of it the message before the body ended with
    bool has_begun;   // the body

    std::string_view view() const { return {text.data(), size}; }
  };

  Reading read(Bytes bytes, const ParseContext& context) {
    return {type_, *context.packet, bytes, remembered_[context.side], remembered_[1 - context.side]};
  }

  // Returns the size of a body that is counted, and notes the end of one that is delimited.
  static uint64_t start_body(Reading& message, Delimiter& end) {
    const Bytes delimiter = message.get<Bytes>(kBody).value_or(Bytes()).first(end.text.size());
    std::ranges::copy(delimiter.text(), end.text.begin());
    end.size = static_cast<uint8_t>(delimiter.size);
    end.has_begun = false;
    end.matched = delimiter.text().starts_with("\r\n") ? 2 : 0;
    return std::clamp<int64_t>(message.get<int64_t>(kSkip).value_or(0), 0, INT64_MAX / 2);
  }

  static ParseStep pass_body(Bytes bytes, Delimiter& end) {
    end.has_begun = true;
    const std::string_view text = bytes.text();
    const std::string_view unmatched = end.view().substr(end.matched);
    if (end.matched && text.size() < unmatched.size() && unmatched.starts_with(text))
      return ParseStep::wait_for(text.size() + 1);
    const size_t at = text.find(end.view());
    const size_t size = end.matched && text.starts_with(unmatched) ? unmatched.size()
                        : at == text.npos                          ? 0
                                                                   : at + end.size;
    end.matched = 0;
    if (size) {
      end.size = 0;
      return {.used = size};
    }
    return text.size() >= end.size ? ParseStep{.used = text.size() - end.size + 1}
                                   : ParseStep::wait_for(text.size() + 1);
  }

  void add(Reading& reading, Bytes bytes, ParseContext& context) {
    Message message{.bytes = bytes, .tag = bytes.empty() ? 0 : type_.tag};
    if (const void* key = reading.cell(kPair)) {
      message.pair = hash_cell(type_.stated[kPair]->type, key, 0);
      message.role = reading.holds(kIsResponse)  ? Message::Role::Response
                     : reading.holds(kIsRequest) ? Message::Role::Request
                                                 : Message::Role::Other;
      if (!bytes.empty() && type_.stated[kPair]->is_constant())
        message.pair = place_in_order(message.role, context.side);
    }
    NumberFacts<2> facts(remembered_tag(type_.tag));
    facts.values = {remembered_[context.side], remembered_[1 - context.side]};
    if (type_.stated[kRemember]) message.facts = facts.bytes();
    context.add(message);
    // The message that announced a body is its sender's last, so the response that leaves none waiting is to it.
    const Side asker = 1 - context.side;
    Delimiter& end = body_ends_[asker];
    if (end.size && !end.has_begun && answered_[asker] == asked_[asker] && reading.holds(kIsRefusal)) end = {};
    if (const auto value = reading.get<int64_t>(kRemember)) remembered_[context.side] = *value;
  }

  // In a stream, requests that all have one key are answered in order, and several may be sent at once.
  std::optional<uint64_t> place_in_order(Message::Role role, Side side) {
    if (role == Message::Role::Request) return asked_[side]++;
    uint32_t& answered = answered_[1 - side];
    if (answered == asked_[1 - side]) return std::nullopt;
    return role == Message::Role::Response ? answered++ : answered;
  }

  DeclaredApplication& type_;
  Delimiter body_ends_[2] = {};
  // How many requests each side has made, and how many of those have had their response.
  std::array<uint32_t, 2> asked_{};
  std::array<uint32_t, 2> answered_{};
  std::array<int64_t, 2> remembered_{kNothing, kNothing};
};

uint8_t transports_of(const Layout& layout) {
  const bool is_framed = find_item(layout.type.declaration->clauses, "frame");
  const Layout* parent = layout.parent && layout.parent->type.protocol ? layout.parent : nullptr;
  const std::string_view name = parent ? parent->type.protocol->name : "";
  if ((name == "udp" || find_item(layout.type.declaration->clauses, "at")) && !is_framed) return kOverUdp;
  if (name == "tcp") return kOverTcp;
  if (name == "_transport") return kOverUdp | kOverTcp;
  fail(layout.type.declaration->name.span, "a type with `ports` or a `probe` must extend `tcp`, `udp` or `transport`",
       "`transport` is either; one with a `frame` must extend `tcp` or `transport`");
}

Exprs bind_stated(Layout& layout) {
  ExprPool& pool = layout.env.pool();
  const Items& clauses = layout.type.declaration->clauses;
  const auto value_of = [&](std::string_view word) {
    const Item* item = find_item(clauses, word);
    return item ? bind_term(*item->value, layout.env) : nullptr;
  };
  const auto condition = [&](std::string_view word, bool otherwise) {
    const Expr stated = layout.stated_condition(word);
    return stated ? stated : pool.boolean(otherwise);
  };
  for (const auto& [word, needed] :
       {std::pair("pair", "response"), std::pair("response", "pair"), std::pair("request", "pair"),
        std::pair("keep", "frame"), std::pair("body", "frame"), std::pair("skip", "frame"),
        std::pair("refusal", "body"), std::pair("remember", "frame")}) {
    if (const Item* item = find_item(clauses, word); item && !find_item(clauses, needed))
      fail(item->name.span, quoted(word) + " goes with " + quoted(needed));
  }
  const Expr body = value_of("body");
  if (body && body->type->storage != Storage::Bytes)
    fail(find_item(clauses, "body")->value->span, "`body` takes the text that ends a body",
         "for a number of bytes, use `skip`");
  const Expr to_remember = value_of("remember");
  if (to_remember && !to_remember->type->is_integer()) {
    fail(find_item(clauses, "remember")->value->span,
         "`remember` takes an int, but this is of type " + to_remember->type->name);
  }
  const Expr remembered = to_remember ? resolve_call(pool, "int", {to_remember}) : nullptr;
  const bool is_general = !find_item(clauses, "ports") && !find_item(clauses, "probe") && !find_item(clauses, "when");
  return {condition("check", true),
          pool.all_of({pool.any_of({condition("probe", is_general), layout.chosen()}), condition("check", true)}),
          layout.stated_size("frame"),
          layout.stated_size("keep"),
          body,
          layout.stated_condition("refusal"),
          layout.stated_size("skip"),
          value_of("pair"),
          condition("request", true),
          condition("response", false),
          remembered};
}

std::shared_ptr<const ApplicationProtocol> compile_application(DeclaredType type, bool is_decoded, const Env& env) {
  const Declaration& declaration = *type.declaration;
  const Expr packet = env.compilation().source_packet();
  Layout& whole = Layout::in_packet(type, packet, env);
  Layout& layout = whole.uncut ? *whole.uncut : whole;
  const Exprs inputs = {packet, env.pool().column("message", type_of(Kind::Bytes)),
                        env.pool().column("_remembered", type_of(Kind::Int)),
                        env.pool().column("_peer_remembered", type_of(Kind::Int))};
  Exprs stated = bind_stated(layout);
  ExprMap moved = {{layout.start, inputs[1]}};
  for (const Expr input : {inputs[2], inputs[3]}) {
    if (const Expr remembered = find_remembered(input->name, type, layout.env)) moved[remembered] = input;
  }
  for (Expr& value : stated) {
    if (!value) continue;
    value = env.pool().substitute(value, moved);
    visit_parts(value, [&](Expr part) {
      if (!is_tracked_call(part) || part->is_call("_carries_messages")) return true;
      fail(declaration.name.span, "what finds and frames a type's messages cannot depend on other packets",
           "`remember` keeps a number from an earlier message");
    });
  }
  const auto compiled = std::make_shared<DeclaredApplication>(env.pool(), inputs, stated, message_tag(type));
  const Item* service = find_item(declaration.clauses, "service");
  if (service && service->value->literal != Kind::String) fail(service->value->span, "a service's name is a string");

  // The protocol's names point into its holder.
  struct Holder {
    std::string name;
    std::string fields;
    ApplicationProtocol protocol;
  };
  const auto holder = std::make_shared<Holder>(
      Holder{service ? service->value->head.text : declaration.name.text, declaration.name.text});
  ApplicationProtocol& protocol = holder->protocol;
  protocol = {.name = holder->name,
              .transports = transports_of(layout),
              .ports = ports_of(type, env),
              .fields = holder->fields,
              .foreign_starts = compiled->guard.failing_starts()};
  // What a `decode` names goes before what tq would take the bytes for.
  if (is_decoded) protocol.rank = 0;
  protocol.probe = [compiled, &protocol](const PayloadSample& sample) {
    return compiled->probe(sample, protocol.is_expected(sample));
  };
  if (stated[kFrame] || protocol.transports == kOverUdp)
    protocol.make_parser = [compiled](Heap& heap) { return make_parser<DeclaredParser>(heap, *compiled); };
  return {holder, &protocol};
}

}  // namespace

std::shared_ptr<const ApplicationProtocol> application_of(DeclaredType type, const Env& env) {
  const auto states = [&](const char* word) { return find_item(type.declaration->clauses, word); };
  if (!states("ports") && !states("probe") && !states("frame")) return nullptr;
  // A `decode` makes a built-in protocol this program's own.
  bool is_own = false;
  for (const Program* program = env.program; program; program = program->caller)
    is_own |= std::ranges::count(program->names_of(Declaration::Form::Decode), type.declaration->name.text) > 0;
  std::shared_ptr<const ApplicationProtocol>& slot =
      env.compilation().application_slot(*type.declaration, is_own ? env.program : nullptr);
  return slot ? slot : slot = compile_application(type, is_own, env);
}

Expr find_remembered(std::string_view name, DeclaredType type, const Env& env) {
  const bool is_of_peer = name == "_peer_remembered";
  const Item* stated = find_item(type.declaration->clauses, "remember");
  if ((!is_of_peer && name != "_remembered") || !env.packet || !stated) return nullptr;
  if (!find_item(type.declaration->clauses, "frame")) fail(stated->name.span, "`remember` goes with `frame`");
  ExprPool& pool = env.pool();
  const Expr facts = resolve_call(pool, "_message_facts", {env.packet});
  const int64_t tag = remembered_tag(message_tag(type));
  const Expr text =
      pool.constant(Value::of(type_of(Kind::String), Bytes{reinterpret_cast<const uint8_t*>(&tag), sizeof tag}));
  return resolve_call(pool, "_fact", {facts, text, pool.integer(is_of_peer)});
}

DeclaredProtocols declared_applications(const Env& env, const std::set<std::string>& only) {
  if (env.program->caller && env.program->names_of(Declaration::Form::Type).empty() &&
      env.program->names_of(Declaration::Form::Decode).empty())
    return declared_applications({env.program->caller}, only);
  std::vector<std::string> names = env.program->names_of(Declaration::Form::Type);
  for (const Protocol* protocol : all_protocols()) {
    if (protocol->is_file && !std::ranges::count(names, protocol->name)) names.emplace_back(protocol->name);
  }
  DeclaredProtocols all;
  for (const std::string& name : names) {
    const DeclaredType type = only.empty() || only.contains(name) ? env.program->find_type(name) : DeclaredType();
    if (const auto application = type ? application_of(type, env) : nullptr) all.push_back(application);
  }
  return all;
}

}  // namespace tq
