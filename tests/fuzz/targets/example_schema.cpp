#include <composer/datasets/detail/recsys/example_schema.h>

#include <composer/base/detail/files.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_example_schema(std::string_view bytes) {
  const auto schema =
      unless_refused<DataError>([&] { return detail::parse_example_schema(bytes, "fuzzed"); });
  if (!schema) return false;
  for (const detail::ExampleFeature& feature : *schema) {
    const int64_t length = feature.length.value_or(1);
    require(!feature.name.empty(), "a feature has a name");
    require(length >= 1 && length <= detail::max_example_values, "a length is within its limits");
  }
  return true;
}

Seeds example_schema_seeds() {
  return {detail::read_file("tests/recommenders/tfrecords/schema.json", 1 << 20),
          R"([{"feature_name": "words", "dtype": "bytes_list", "length": -1, "note": [1, {}]}])"};
}

}  // namespace

const Target example_schema_target{check_example_schema, example_schema_seeds};

}  // namespace composer::fuzz
