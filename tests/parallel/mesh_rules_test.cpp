// What can be said of a mesh before any rank starts.

#include <map>
#include <string>

#include <composer/hparams/load.h>
#include <composer/trainer/detail/rank_count.h>
#include <composer/trainer/trainer.h>

#include <tests/parallel/mesh_runs.h>

#include <tests/support/test.h>

namespace composer::test::mesh_rules_test {
namespace {

TrainerHparams from_yaml(const std::string& yaml) {
  return load<TrainerHparams>(Registry(), {.text = yaml}).hparams;
}

}  // namespace

TEST_CASE("what the file alone rules out is refused when it loads") {
  const std::map<std::string, std::string> mappings{
      {"{}", "is empty"},
      {"{rank2: [data, none]}", "has the key 'rank2'"},
      {"{map_2d: [data]}", "map_2d must list an axis or none for each dimension"},
      {"{map_2d: data}", "write map_2d: [data, none]"},
      {"{map_2d: [replica, none]}", "map_2d names the axis \"replica\", which the mesh lacks"},
      {"{map_2d: [none, data]}", "map_2d splits dimension 1 over data"},
      {"{map_3d: [data, null, model]}", "map_3d splits dimension 2 over model"},
      {"{map_2d: [model, none]}", "map_2d splits the batch over model"},
      {"{map_1d: [none], map_2d: [data, none]}", "map_2d splits the batch and map_1d does not"}};
  for (const auto& item : mappings) {
    CHECK_FAILS(ConfigError, item.second.c_str(),
                from_yaml("parallelism: {inputs_split_mapping: " + item.first + "}"));
  }
  const std::string split = "parallelism: {mesh: {model: 2}}\n";
  CHECK_FAILS(ConfigError, "cannot go with auto microbatches",
              from_yaml(split + "grad_accum: auto"));
  CHECK_FAILS(ConfigError, "cannot go with sharding", from_yaml(split + "sharding: {stage: 1}"));
  CHECK_FAILS(ConfigError, "sharding needs the batch to be split",
              from_yaml("parallelism: {mesh: {data: 2}}\nsharding: {stage: 1}"));

  CHECK_FAILS(ConfigError, "a multiple of 2 ranks, but the run has 3; pass -n 2",
              detail::check_rank_count(from_yaml(split), 3));
  const TrainerHparams grid = from_yaml(
      "train_batch_size: 2\n"
      "parallelism: {mesh: {data: 2, model: 3}, inputs_split_mapping: {map_2d: [data, None]}}");
  CHECK_FAILS(ConfigError, "pass -n 6", detail::check_rank_count(grid, 1));
  CHECK_NOTHROW(detail::check_rank_count(grid, 6));
}

TEST_CASE("one process evaluates a run with a mesh, and does not train it") {
  TrainerOptions options = text_run();
  const auto expected = Trainer(options).eval();
  options.hparams.parallelism = {.mesh = {.model = 2}};
  CHECK_FAILS(ConfigError, "pass -n 2", Trainer(options));
  options.train_data = nullptr;
  CHECK(Trainer(options).eval() == expected);
}

}  // namespace composer::test::mesh_rules_test
