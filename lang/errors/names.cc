// Messages for names that mean nothing, with what the user probably wanted.
#include <fmt/core.h>

#include "lang/bind/flow_records.h"
#include "lang/bind/names.h"
#include "lang/declared/fields.h"
#include "lang/declared/layout.h"
#include "lang/errors/names.h"
#include "lang/syntax/token.h"

namespace tq {
namespace {

using Names = std::vector<std::string>;
using Advice = std::pair<std::string_view, std::string_view>;

// Wireshark's fields that depend on other packets and that tq lacks, by prefix, and what to use instead.
constexpr Advice kStatefulFields[] = {
    {"tcp.completeness", "run the shipped query `conversations`"},
    {"dns.response_",
     "after `messages`, a response has `request.frame.number`, and shares `exchange` with its request"},
    {"http.response_in", "after `messages`, a response shares `exchange` with its request"},
    {"http.request_in", "write `messages | select request.frame.number`"},
    {"http.response_for", "write `messages | select request.http.request.full_uri`"},
};

// Other tools' names for the short fields.
constexpr Advice kFieldSynonyms[] = {
    {"time", "ts"},       {"timestamp", "ts"},   {"length", "len"},    {"size", "len"},        {"bytes", "len"},
    {"source", "src"},    {"srcip", "src"},      {"src_ip", "src"},    {"saddr", "src"},       {"dest", "dst"},
    {"dstip", "dst"},     {"dst_ip", "dst"},     {"daddr", "dst"},     {"destination", "dst"}, {"protocol", "proto"},
    {"srcport", "sport"}, {"src_port", "sport"}, {"dstport", "dport"}, {"dst_port", "dport"},  {"port", "tcp.port"},
    {"host", "ip.addr"},  {"ip6", "ipv6"},       {"icmp6", "icmpv6"},  {"https", "tls"},
};

constexpr Advice kFunctionSynonyms[] = {
    {"avg", "mean(x)"},
    {"average", "mean(x)"},
    {"strlen", "length(x)"},
    {"substr", "slice(x, offset, length)"},
    {"substring", "slice(x, offset, length)"},
    {"coalesce", "a ?? b"},
    {"ifnull", "a ?? b"},
    {"percentile", "quantile(x, 0.99)"},
    {"std", "stddev(x)"},
    {"variance", "var(x)"},
    {"lag", "prev(x)"},
    {"dcount", "count_distinct(x)"},
    {"distinct", "count_distinct(x)"},
    {"str", "string(x)"},
};

void add_column_names(const Stream& stream, const std::string& prefix, Names& names) {
  for (const NamedValues* values : {&stream.columns, &stream.unprinted, &stream.implied}) {
    for (const NamedValue& value : *values) {
      if (!std::ranges::count(names, prefix + value.name)) names.push_back(prefix + value.name);
    }
  }
  std::erase(names, prefix + std::string(kPackedFlowRecord));
  for (const Scope& scope : stream.scopes) {
    for (const NamedValue& value : scope.columns) names.push_back(prefix + value.name);
  }
}

// The fields that `name` may be a slip for: those of the protocol that it starts with, and the short ones.
void add_field_names(const std::string& name, const std::string& prefix, const Env& env, Names& names) {
  const std::string owner = name.substr(0, name.find('.'));
  const std::string rest = name.substr(owner.size());
  if (const DeclaredType type = env.program->find_type(owner)) {
    for (const std::string& member : member_names(type, env))
      names.push_back(fmt::format("{}{}.{}", prefix, owner, member));
  }
  for (const char* type : {"_short", "_connection"}) {
    for (const std::string& member : member_names(env.program->find_type(type), env)) names.push_back(prefix + member);
  }
  if (env.layout) return;
  Names types = env.program->names_of(Declaration::Form::Type);
  for (const Protocol* protocol : all_protocols()) {
    if (!protocol->name.starts_with('_') && env.program->find_type(protocol->name)) types.emplace_back(protocol->name);
  }
  for (const std::string& type : closest_names(owner, types)) {
    if (rest.empty() || std::ranges::count(member_names(env.program->find_type(type), env), rest.substr(1)))
      names.push_back(fmt::format("{}{}{}", prefix, type, rest));
  }
}

Names likely_names(const std::string& name, const Env& env) {
  Names names = env.program->names_of(Declaration::Form::Param);
  for (std::string& definition : env.program->names_of(Declaration::Form::Def)) names.push_back(std::move(definition));
  const bool has_packet = env.stream ? env.stream->packet : env.packet;
  if (has_packet) add_field_names(name, "", env, names);
  if (env.layout) {
    for (const Member& member : env.layout->type.declaration->members) names.push_back(member.name.text);
  }
  if (env.stream) {
    add_column_names(*env.stream, "", names);
    std::ranges::copy(flow_element_names_of(*env.stream), std::back_inserter(names));
    for (const JoinedSide& side : env.stream->joined) {
      const std::string prefix = side.name + ".";
      add_column_names(*side.stream, prefix, names);
      if (side.stream->packet && name.starts_with(prefix))
        add_field_names(name.substr(prefix.size()), prefix, env, names);
    }
  }
  Names likely = closest_names(name, names);
  const std::string last = name.substr(name.rfind('.') + 1);
  for (const auto& [theirs, ours] : kFieldSynonyms) {
    if (has_packet && name == theirs) likely = {std::string(ours)};
    const DeclaredType type =
        has_packet && name.starts_with(std::string(theirs) + ".") ? env.program->find_type(ours) : DeclaredType();
    if (type && std::ranges::count(member_names(type, env), name.substr(theirs.size() + 1)))
      likely = {std::string(ours) + name.substr(theirs.size())};
  }
  if (last != name && std::ranges::count(names, last) && !std::ranges::count(likely, last)) {
    // `tcp.dport`: the protocol's own name for the port, and the short one.
    const std::string owner = name.substr(0, name.size() - last.size());
    const std::string full = owner + (last == "dport" ? "dstport" : "srcport");
    if ((last == "dport" || last == "sport") && std::ranges::count(names, full)) likely = {full};
    likely.push_back(last);
  }
  for (const std::string& candidate : names) {
    if (likely.empty() && candidate.ends_with("." + name)) likely.push_back(candidate);
  }
  return likely;
}

}  // namespace

void fail_unknown_name(const Name& name, const Env& env) {
  const std::string& text = name.text;
  for (const auto& [prefix, advice] : kStatefulFields) {
    if (text.starts_with(prefix)) fail(name.span, quoted(text) + " is a field that tq lacks", advice);
  }
  if (env.grouping && env.stream != env.grouping->input &&
      find_in_record(text, name.span, env.reading(*env.grouping->input))) {
    fail(name.span, quoted(text) + " is neither a key nor inside an aggregate",
         fmt::format("add `by {0}`, or write `first({0})`", text));
  }
  if (text == "from_client" || text == "retransmission" || text == "client" || text == "server") {
    if (env.stream && env.stream->packet)
      fail(name.span, quoted(text) + " comes from `conns`", "put `conns |` before this");
  }
  if (!find_aggregates(text).empty() && (env.grouping || (env.stream && env.stream->packet))) {
    fail(name.span, quoted(text) + " is an aggregate", "write " + quoted("agg " + find_aggregates(text)[0].signature));
  }
  if (env.program->find(text, Declaration::Form::Stream) || env.program->find(text, Declaration::Form::Out)) {
    fail(name.span, quoted(text) + " is a stream, not a value",
         fmt::format("join it and name a column: `semi join {0} on src == {0}.src all`", text));
  }
  const std::string owner = text.substr(0, text.find('.'));
  if (env.stream && env.stream->packet && !env.program->find_type(owner) && is_known_elsewhere(owner)) {
    const bool is_dns = owner == "mdns" || owner == "llmnr";
    fail(name.span, quoted(owner) + (is_dns ? " is decoded as `dns`" : " is a protocol that tq does not decode"),
         "`service` may still name it: `agg count() by service`; or filter on its port, as in `tcp.port == 23`");
  }
  const Names likely = likely_names(text, env);
  const std::string guess = likely.empty() ? "" : "did you mean " + quoted_list(likely) + "?";
  for (const JoinedSide& side : env.stream ? env.stream->joined : std::vector<JoinedSide>()) {
    if (!guess.empty() || side.stream->packet || !text.starts_with(side.name + ".")) continue;
    Names columns;
    add_column_names(*side.stream, side.name + ".", columns);
    fail(name.span, "no column " + quoted(text), "there is only " + quoted_list(columns, "and"));
  }
  if (!env.stream && !env.packet) {
    fail(name.span, env.layout ? "no field " + quoted(text) : "no param " + quoted(text),
         !guess.empty() ? guess
         : env.layout   ? "a type inside another can read only its own fields"
                        : "a constant goes here");
  }
  if (env.stream && !env.stream->packet) {
    Names columns;
    add_column_names(*env.stream, "", columns);
    fail(name.span, "no column " + quoted(text),
         !guess.empty()    ? guess
         : columns.empty() ? ""
                           : "here there is only " + quoted_list(columns, "and"));
  }
  fail(name.span, "no field " + quoted(text),
       !guess.empty()                        ? guess
       : env.program->find_type(owner, true) ? fmt::format("`tq fields {}` lists its fields", owner)
                                             : "`tq fields` lists the fields; text goes in double quotes");
}

void fail_unknown_function(const Name& name, const Env& env) {
  Names names = env.program->names_of(Declaration::Form::Def);
  names.insert(names.end(), {"if", "prev", "running"});
  for (const Function* function : all_functions()) {
    if (!function->signature.empty()) names.push_back(function->name);
  }
  for (const AggregateFunction* function : all_aggregates()) names.push_back(function->name);
  std::string hint = suggest(name.text, names, "`tq functions` lists them");
  for (const auto& [theirs, ours] : kFunctionSynonyms) {
    if (strcasecmp(name.text.c_str(), std::string(theirs).c_str()) == 0) hint = "write " + quoted(ours);
  }
  fail(name.span, "no function " + quoted(name.text), hint);
}

}  // namespace tq
