#include <composer/tokenizers/detail/vocabulary.h>

#include <fmt/format.h>

namespace composer::detail {

Vocabulary read_vocabulary(const Section& section) {
  constexpr size_t max_unused_ids = size_t{1} << 16;
  Vocabulary vocabulary;
  section.for_each_member([&](std::string_view token, const Section& value) {
    const size_t id = value.index();
    if (id >= section.size() + max_unused_ids) {
      value.fail(
          fmt::format("is {}, far beyond the {} tokens; number them from 0", id, section.size()));
    }
    if (id >= vocabulary.size()) vocabulary.resize(id + 1);
    if (!vocabulary[id].empty()) {
      value.fail(fmt::format("is {}, as is '{}'; give each its own id", id, vocabulary[id]));
    }
    vocabulary[id] = token;
  });
  if (vocabulary.empty()) section.fail("is empty; train the tokenizer before saving it");
  return vocabulary;
}

TokenIds::TokenIds(const Vocabulary& vocabulary) {
  ids_.reserve(vocabulary.size());
  for (int32_t id = 0; id < std::ssize(vocabulary); ++id) {
    if (!vocabulary[id].empty()) ids_[vocabulary[id]] = id;
  }
}

std::optional<int32_t> TokenIds::find(std::string_view token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

int32_t TokenIds::at(std::string_view token, const Section& place) const {
  const auto id = find(token);
  if (!id) place.fail(fmt::format("needs '{}', which the vocabulary lacks; add it there", token));
  return *id;
}

}  // namespace composer::detail
