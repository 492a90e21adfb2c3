#include <composer/checkpoint/detail/conventions.h>

#include <algorithm>

#include <composer/base/error.h>
#include <composer/hparams/detail/encoding.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

std::string_view other_fix_for(DataUse use) {
  if (use == DataUse::training) return ", or set load_weights_only to fine-tune";
  return use == DataUse::prediction ? ", or build it with the Trainer's conventions()" : "";
}

}  // namespace

Conventions recordable_conventions(const Dataset& data) {
  // With escapes of up to six bytes for one, this leaves room in a manifest.
  constexpr size_t most_bytes = 8 << 20;
  constexpr size_t bytes_around_a_word = 4;
  Conventions conventions = data.conventions();
  size_t bytes = 0;
  for (const auto& [name, words] : conventions) {
    for (const std::string& word : words) bytes += word.size() + bytes_around_a_word;
    if (bytes > most_bytes || !std::ranges::all_of(words, is_utf8)) return {};
  }
  return conventions;
}

void check_conventions(const Conventions& trained, std::string_view learner, const Dataset& data,
                       DataUse use) {
  for (const auto& [name, words] : data.conventions()) {
    const auto known = trained.find(name);
    if (known == trained.end() || (use == DataUse::prediction && name == "classes")) continue;
    const auto [own, saved] = std::ranges::mismatch(words, known->second);
    const bool may_be_fewer = use == DataUse::evaluation && name == "classes";
    if (own == words.end() && (may_be_fewer || saved == known->second.end())) continue;
    throw DataError(
        "{} was trained with other {} than this data has: at position {}, {} and not {}; give the "
        "data as it was{}",
        learner, name, own - words.begin(), saved == known->second.end() ? "none" : quote(*saved),
        own == words.end() ? "none" : quote(*own), other_fix_for(use));
  }
}

}  // namespace composer::detail
