#include <composer/base/detail/files.h>
#include <composer/datasets/detail/recsys/example_parser.h>
#include <composer/datasets/detail/recsys/tfrecord_frames.h>

#include <tests/fuzz/record_blocks.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_tf_example(std::string_view bytes) {
  using enum detail::ListKind;
  const detail::ExampleRoles roles{
      .dense = {{"continuous", float_list, 3}, {"counts", int64_list, 2}},
      .binary = {{"flags", int64_list, 2}},
      .ids = {{"user", int64_list, 1}, {"history", int64_list}, {"words", bytes_list}},
      .labels = {{"click", int64_list, 1}, {"like", float_list, 1}},
      .weight = {{"weight", float_list, 1}}};
  detail::ExampleParser parser(roles);
  if (!unless_refused<DataError>([&] { return parser.add(bytes); }).has_value()) return false;
  const detail::ExampleColumns& example = parser.examples();
  require(example.dense.size() == 5 && example.binary.size() == 2 && example.labels.size() == 2 &&
              example.weights.size() == 1 && example.sparse[0].ids.size() == 1,
          "features of fixed length have it");
  for (const detail::Bags& bags : example.sparse) {
    require(bags.lengths == std::vector<int64_t>{std::ssize(bags.ids)}, "a bag has its length");
  }
  return true;
}

Seeds tf_example_seeds() {
  Seeds examples;
  read_in_blocks(detail::read_file("tests/recommenders/tfrecords/examples.tfrecord", 1 << 20),
                 detail::tfrecord_format,
                 [&](std::string_view example) { examples.emplace_back(example); });
  return examples;
}

}  // namespace

const Target tf_example_target{check_tf_example, tf_example_seeds};

}  // namespace composer::fuzz
