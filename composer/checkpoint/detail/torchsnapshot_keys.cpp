#include <composer/checkpoint/detail/torchsnapshot_keys.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/checkpoint/detail/table_names.h>

namespace composer::detail {
namespace {

using Keys = std::vector<std::string>;

std::string escaped(std::string_view name) {
  std::string text;
  for (const char c : name) text += c == '%' ? "%25" : c == '/' ? "%2F" : std::string(1, c);
  return text;
}

/// An optimizer may file its state under the names of the weights.
bool is_optimizer_state(std::string_view key) {
  const std::string owners = to_lower(key.substr(0, key.rfind('/') + 1));
  return owners.find("optimizer") != std::string::npos ||
         owners.find("/optim/") != std::string::npos;
}

/// Whether the key ends in these whole words.
bool ends_in(std::string_view key, std::string_view words) {
  if (!key.ends_with(words)) return false;
  key.remove_suffix(words.size());
  return key.ends_with('.') || key.ends_with('/');
}

template <class Fits>
Keys those_that(std::span<const std::string> keys, const Fits& fits) {
  Keys found;
  std::ranges::copy_if(keys, std::back_inserter(found), fits);
  return found;
}

Keys tensors_of(std::span<const std::string> keys) {
  std::set<std::string_view> tensors;
  for (const std::string& key : keys) tensors.insert(without_rank(key));
  return {tensors.begin(), tensors.end()};
}

Keys matching(std::span<const std::string> keys, std::string_view name) {
  const auto is_whole = [&](std::string_view key) {
    return key == name || without_rank(key) == name;
  };
  if (Keys found = those_that(keys, is_whole); !found.empty()) return found;
  std::string table = escaped(name);
  if (table.ends_with(weight_suffix)) table.resize(table.size() - weight_suffix.size());
  // A dense layer may have a table's name, so TorchRec's way of writing it comes first.
  for (const std::string& words :
       {table_weight_name("", table), table + std::string(weight_suffix)}) {
    const auto fits = [&](std::string_view key) {
      return ends_in(key, words) && !is_optimizer_state(key);
    };
    if (Keys found = those_that(keys, fits); !found.empty()) return found;
  }
  return those_that(keys, [part = '/' + escaped(name)](std::string_view key) {
    return key.ends_with(part) && !is_optimizer_state(key);
  });
}

/// The likeliest come first, as a message shows only a few.
Keys candidates(std::span<const std::string> keys) {
  Keys tensors = tensors_of(keys);
  std::ranges::stable_sort(tensors, {}, [](std::string_view key) {
    return std::pair(is_optimizer_state(key) || !key.ends_with(weight_suffix),
                     key.find("embedding") == std::string_view::npos);
  });
  return tensors;
}

}  // namespace

std::string_view without_rank(std::string_view key) { return key.substr(key.find('/') + 1); }

std::string find_torchsnapshot_key(std::span<const std::string> keys, std::string_view name,
                                   std::string_view file) {
  if (keys.empty()) throw DataError("{} lists no tensors; give the snapshot of a model", file);
  const Keys found = matching(keys, name);
  if (found.empty()) {
    throw DataError("{} lists no table '{}'; give a table's name, or a whole key. It has {}", file,
                    name, first_few(candidates(keys)));
  }
  if (const Keys tensors = tensors_of(found); tensors.size() > 1) {
    throw DataError("'{}' is ambiguous in {}; give one of the whole keys {}", name, file,
                    first_few(tensors));
  }
  // They differ only in their ranks, of which the shorter is the lower.
  return std::ranges::min(found, {},
                          [](std::string_view key) { return std::pair(key.size(), key); });
}

}  // namespace composer::detail
