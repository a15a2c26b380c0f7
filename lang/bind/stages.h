// From the stages of a pipeline to operators. Each makes `stream` the operator's output.
#pragma once

#include "lang/bind/env.h"

namespace tq {

void apply_stage(const Stage& stage, Stream& stream, const Env& env);
Node* append_node(Node node, const Name& verb, Stream& stream, const Env& env);
NamedValues bind_items(const Items& items, const Env& env);
void open_demux(const Items& keys, Stream& stream, const Env& env);
// Refuses an operator that keeps state where it would mean nothing.
void check_can_keep_state(const Name& verb, const Stream& stream);
void check_many_rows(const Name& verb, const Stream& stream);

// In windows.cc.
void apply_window(const Stage& stage, Stream& stream, const Env& env);
void apply_conns(const Stage& stage, Stream& stream, const Env& env);

// In groups.cc.
void apply_agg(const Stage& stage, Stream& stream, const Env& env);
void apply_order(const Stage& stage, Stream& stream, const Env& env);

// In joins.cc.
void apply_join(const Stage& stage, Stream& stream, const Env& env);
void join_streams(const Stage& stage, Stream& stream, Stream second, const std::string& name, const Env& env);
Stream mux_streams(const Name& verb, std::vector<Stream> inputs, const Env& env);

}  // namespace tq
