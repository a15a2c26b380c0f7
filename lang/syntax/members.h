// The body of a declared type, as the parser builds it: its blocks become conditions on a flat list of members.
#pragma once

#include "lang/syntax/syntax.h"

namespace tq {

// A line of a body, or a block of them.
struct BodyLine {
  enum class Form : uint8_t { Member, Directive, Block };
  Form form = Form::Member;
  Member member;  // of a directive or a block: its word, and what follows that as the value
  std::vector<BodyLine> lines;
};
using BodyLines = std::vector<BodyLine>;

// Gives the declaration the body's members, and its directives as further clauses. Throws QueryError.
Declaration with_body(Declaration declaration, const BodyLines& body);

}  // namespace tq
