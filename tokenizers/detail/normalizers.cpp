#include <utility>

#include <composer/tokenizers/detail/regex.h>
#include <composer/tokenizers/detail/stages.h>

namespace composer::detail {
namespace {

Normalizer read_replace(const Section& section) {
  section.allow_only({"pattern", "content"});
  return [pattern = read_pattern(section["pattern"]),
          content = std::string(section["content"].text())](std::string_view text) {
    std::string result;
    pattern.split(text, [&](std::string_view part, bool is_match) {
      result += is_match ? std::string_view(content) : part;
    });
    return result;
  };
}

Normalizer read_sequence(const Section& section) {
  section.allow_only({"normalizers"});
  std::vector<Normalizer> steps;
  section["normalizers"].for_each_item([&](const Section& item) {
    if (Normalizer step = read_normalizer(item)) steps.push_back(std::move(step));
  });
  return [steps = std::move(steps)](std::string_view text) {
    std::string result(text);
    for (const Normalizer& step : steps) result = step(result);
    return result;
  };
}

}  // namespace

Normalizer read_normalizer(const Section& section) {
  if (section.is_null()) return nullptr;
  const std::string_view type = section["type"].text();
  if (type == "BertNormalizer") return read_bert_normalizer(section);
  if (type == "Precompiled") return read_precompiled_normalizer(section);
  if (type == "Replace") return read_replace(section);
  if (type == "Sequence") return read_sequence(section);
  section["type"].refuse("BertNormalizer, Precompiled, Replace or a Sequence of them");
}

}  // namespace composer::detail
