#include "lang/bind/editing.h"

#include "base/saturate.h"
#include "functions/lift.h"
#include "lang/bind/names.h"
#include "lang/bind/stages.h"
#include "lang/bind/terms.h"
#include "lang/bind/trackers.h"
#include "lang/declared/fields.h"
#include "plan/resolve.h"
#include "protocols/editing/anonymize.h"

namespace tq {
namespace {

constexpr int64_t kUsualCopyDelay = 10'000'000;

std::shared_ptr<const Pseudonyms> pseudonyms_for(const Term* file, const Env& env) {
  std::string path;
  if (file) {
    const Value name = bind_constant(*file, env);
    if (name.type()->kind != Kind::String || name.as<Bytes>().empty())
      fail(file->span, "this takes the path of a key file", R"(write `anonymize "KEYFILE"`)");
    path = beside(*file->span.file, std::string(name.as<Bytes>().text()));
    env.compilation().options.on_file(path);
  }
  std::shared_ptr<const Pseudonyms>& slot = env.compilation().pseudonyms_slot(path);
  try {
    if (!slot) slot = std::make_shared<Pseudonyms>(file ? read_pseudonym_key(path) : random_pseudonym_key());
  } catch (const RunError& error) {
    if (!file) throw;
    fail(file->span, error.what(), "make a key with: openssl rand -hex 32 > KEYFILE");
  }
  return slot;
}

// The key's mark keeps the calls of two keys apart, and the partial states that they made. No plan holds the key.
Expr keyed_call(const char* name, Expr value, Type result, Kernel kernel, const Pseudonyms& key, const Env& env) {
  return env.pool().call(name, {value, env.pool().integer(key.mark())},
                         {.result = result, .kernel = std::move(kernel), .cost = 200});
}

// Fields that depend on other packets are from here on computed over those that the rewriter gives.
void rewrite_packets(const char* rewriter, Exprs args, const Stage& stage, Stream& stream, const Env& env) {
  args.insert(args.begin(), stream.packet);
  stream.packet = env.pool().column("packet", kPacket);
  append_node({.spec = RewriteSpec{find_rewriter(rewriter)},
               .inputs = {{.node = stream.node, .args = std::move(args)}},
               .outputs = {stream.packet}},
              stage.head, stream, env);
}

void apply_anonymize(const Stage& stage, const Term* file, Stream& stream, const Env& env) {
  const std::shared_ptr<const Pseudonyms> key = pseudonyms_for(file, env);
  const Kernel kernel =
      lift([key](const Call& call, const Packet& packet) { return anonymized(packet, *key, call.arena); });
  rewrite_packets("_anonymize", {keyed_call("anonymized", stream.packet, kBytes, kernel, *key, env)}, stage, stream,
                  env);
}

void apply_truncate(const Stage& stage, const Term* size, Stream& stream, const Env& env) {
  if (!size) fail(stage.head.span, "`truncate` needs a length", "write `truncate 96`, or `truncate headers`");
  const bool keeps_headers =
      size->form == Term::Form::Name && size->head.text == "headers" && !is_defined("headers", env);
  const Expr length = keeps_headers ? resolve_call(env.pool(), "_headers_size", {stream.packet})
                                    : env.pool().integer(bind_count(*size, env, 0));
  rewrite_packets("_truncate", {length}, stage, stream, env);
}

void apply_shift(const Stage& stage, const Term* amount, Stream& stream, const Env& env) {
  const Value value = amount ? bind_constant(*amount, env) : Value();
  if (value.type()->kind != Kind::Duration)
    fail(amount ? amount->span : stage.head.span, "`shift` takes a duration", "write `shift 1h`, or `shift -250ms`");
  rewrite_packets("_shift", {env.pool().constant(value)}, stage, stream, env);
  stream.ts = built_in_field("ts", stream.packet, stage.head.span, env);
  // The clock is not shifted.
  Timing& timing = stream.timing;
  if (timing.lag != kForever) timing.lag = std::max<int64_t>(0, saturated_subtract(timing.lag, value.as<int64_t>()));
  timing.lead = saturated_subtract(timing.lead, value.as<int64_t>());
  timing.grain = 1;
}

void apply_dedup(const Stage& stage, const Term* within, Stream& stream, const Env& env) {
  const int64_t delay = within ? bind_duration(*within, env) : kUsualCopyDelay;
  check_can_keep_state(stage.head, stream);
  append_tracker({find_tracker("_dedup")}, stage.head, stream, env, {env.pool().constant(Value::of(kDuration, delay))});
}

}  // namespace

bool apply_edit(const Stage& stage, Stream& stream, const Env& env) {
  const std::string& name = stage.head.text;
  const auto apply = name == "anonymize"  ? apply_anonymize
                     : name == "truncate" ? apply_truncate
                     : name == "shift"    ? apply_shift
                     : name == "dedup"    ? apply_dedup
                                          : nullptr;
  if (!apply) return false;
  if (!stream.packet) {
    fail(stage.head.span, quoted(name) + " needs packets, but these records are rows",
         name == "anonymize" ? "for a column, write `set src = anonymize(src)`" : "put it before `select` or `agg`");
  }
  if (stage.items.size() > 1 || (!stage.items.empty() && !stage.items[0].name.text.empty()))
    fail(stage.items.back().value->span, quoted(name) + " takes one argument, with no name");
  apply(stage, stage.items.empty() ? nullptr : stage.items[0].value.get(), stream, env);
  return true;
}

Expr bind_anonymize(const Term& term, const Env& env) {
  const Expr value = term.args.empty() || term.args.size() > 2 ? nullptr : bind_term(*term.args[0], env);
  const Type type = !value ? nullptr : value->type->element ? value->type->element : value->type;
  if (type != kAddr && type != kMac && type != kFlow) {
    fail(term.span, "`anonymize` takes an address, a MAC address, a flow or a list of them",
         R"(write `anonymize(src)`, or `anonymize(src, "KEYFILE")`)");
  }
  const auto key = pseudonyms_for(term.args.size() > 1 ? term.args[1].get() : nullptr, env);
  return keyed_call("anonymize", value, value->type, pseudonym_kernel(key, value->type), *key, env);
}

}  // namespace tq
