// Files of records made in memory, and ways to read a recommender's dataset.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <composer/base/random.h>
#include <composer/data/detail/loader.h>

namespace composer::test {

using Ids = std::vector<int64_t>;

inline Ids ids_from(int64_t first, int64_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

inline Ids ids_in(const at::Tensor& tensor) {
  const at::Tensor plain = tensor.contiguous();
  return {plain.const_data_ptr<int64_t>(), plain.const_data_ptr<int64_t>() + plain.numel()};
}

inline Ids ids_of(const Batch& batch, std::string_view feature) {
  return ids_in(batch.keyed_jagged("sparse")[feature].values());
}

inline Ids sorted(Ids ids) {
  std::ranges::sort(ids);
  return ids;
}

inline Batch every_sample(const Dataset& data) {
  return data.batch(ids_from(0, *data.size()), RandomKey());
}

/// One feature's ids, as a loader gives them from `start` to the end of the epoch.
inline Ids epoch_ids(const std::shared_ptr<Dataset>& data, std::string_view feature,
                     detail::LoaderOptions options, const detail::Cursor& start = {}) {
  options.sampling = Sampling{.shuffle = true, .drop_last = false};
  detail::Loader loader(data, options);
  loader.seek(start);
  Ids all;
  while (!loader.exhausted()) {
    const Ids ids = ids_of(loader.next(), feature);
    all.insert(all.end(), ids.begin(), ids.end());
  }
  return all;
}

/// Lines of Criteo's logs in which `cat_0` counts up from `first`.
inline std::string criteo_lines(int64_t first, int64_t count) {
  std::string text;
  for (int64_t line = first; line < first + count; ++line) {
    RandomStream random(RandomKey().with(line));
    text += std::to_string(line % 2);
    for (int i = 0; i < 13; ++i) text += fmt::format("\t{}", random.below(1000));
    text += fmt::format("\t{:08x}", line);
    for (int i = 1; i < 26; ++i) text += fmt::format("\t{:08x}", random.below(50) * 0x4f1bbcd);
    text += '\n';
  }
  return text;
}

}  // namespace composer::test
