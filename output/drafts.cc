#include "output/drafts.h"

#include <cstdio>

namespace tq {

Drafts::~Drafts() {
  try {
    for_each([](const char* name, const char*) { unlink(name); });
  } catch (const std::exception&) {
    // The run has failed already, and the files that stay are hidden.
  }
}

void Drafts::add(const OutputFile::Draft& draft) {
  constexpr size_t kNamesInMemory = 64 << 10;
  if (draft.name.empty()) return;
  pending_ += draft.name + '\0' + draft.target + '\0';
  if (pending_.size() < kNamesInMemory) return;
  blocks_.push_back(file_.append(Bytes::of(pending_)));
  pending_.clear();
}

void Drafts::commit() {
  for_each([](const char* name, const char* target) {
    if (std::rename(name, target) != 0) throw file_error(target, "write");
  });
  blocks_.clear();
  pending_.clear();
}

void Drafts::for_each(const std::function<void(const char* name, const char* target)>& visitor) {
  const auto visit = [&visitor](const std::string& names) {
    for (const char* name = names.data(); name != names.data() + names.size();) {
      const char* target = name + std::strlen(name) + 1;
      visitor(name, target);
      name = target + std::strlen(target) + 1;
    }
  };
  visit(pending_);
  std::string names;
  for (const SpillFile::Block& block : blocks_) {
    file_.read(block, names);
    visit(names);
  }
}

}  // namespace tq
