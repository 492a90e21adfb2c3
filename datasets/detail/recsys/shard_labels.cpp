#include <composer/datasets/detail/recsys/shard_labels.h>

#include <algorithm>
#include <string_view>

#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/example_parser.h>
#include <composer/datasets/detail/recsys/tfrecord_frames.h>

namespace composer::detail {

bool have_labels(const RecordFiles& shards, const std::vector<ExampleFeature>& labels) {
  if (labels.empty()) return false;
  const ExampleRoles roles{.labels = labels};
  const auto [labelled, unlabelled] =
      shards.divide_by([&](std::string_view example) { return ExampleParser(roles).add(example); });
  if (labelled.empty() || unlabelled.empty()) return !labelled.empty();

  const auto is_stated_negative = [&](std::string_view example) {
    ExampleParser parser(roles);
    return parser.add(example) &&
           std::ranges::all_of(parser.examples().labels, [](float label) { return label == 0; });
  };
  // Where zeros are left out, a shard may well have no label at all.
  if (!any_sample(*open_file(labelled.front()), tfrecord_format, is_stated_negative)) return true;
  throw DataError(
      "tfrecord: {} has labels, even where they are 0, and {} has none; set data_root to files of "
      "one kind",
      labelled.front().string(), unlabelled.front().string());
}

}  // namespace composer::detail
