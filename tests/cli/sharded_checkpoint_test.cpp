#include <set>
#include <string>

#include <composer/base/detail/store.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>
#include <composer/trainer/trainer.h>

#include <tests/cli/resuming.h>
#include <tests/stores/s3_server.h>
#include <tests/support/composer_process.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::sharded_checkpoint_test {
namespace {

using doctest::Contains;
using Names = std::set<std::string>;

/// It has neither a seed nor a name, so the ranks must settle on rank 0's.
RunHparams sharded_run(const std::string& folder) {
  const std::string yaml = R"(model: {mlp: {hidden_sizes: [16]}}
train_dataset: &data
  synthetic: {total_dataset_size: 32, data_shape: [6], num_classes: 3, data_type: separable}
val_dataset: *data
optimizers: adamw
max_duration: 1ep
train_batch_size: 8
device: cpu
progress_bar: false
log_to_console: false
sharding: {stage: 3, degree: 2}
save_interval: 1ba
save_num_checkpoints_to_keep: 2
save_folder: )" + folder;
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

void check_commands_read_shards(const std::string& folder) {
  on_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    Trainer(assemble(sharded_run(folder), group)).fit();
    RunHparams longer = sharded_run(folder);
    longer.trainer.max_duration = 2_ep;
    longer.trainer.load.load_path = folder;
    Trainer(assemble(longer, group)).fit();
  });
  CHECK(entries_of(folder) == Names{".lock", "ep1-ba7", "ep2-ba8", "latest"});

  const Workspace workspace;
  const std::string shown = workspace.run({"inspect", "--verify", folder}).out;
  for (const char* text : {"verified", "on 2 ranks", "model-rank1.safetensors",
                           "state-rank1.safetensors", "[16, 6] in 2 pieces"}) {
    CHECK(shown == Contains(text));
  }

  const detail::CheckpointInfo info =
      detail::read_manifest(detail::join_location(folder, "ep2-ba8")).info;
  workspace.write("sharded.yaml", info.hparams);
  CHECK(workspace.run({"export", folder, "-o", "w.safetensors"}).status == 0);
  for (const std::string& path : {folder, std::string("w.safetensors")}) {
    const Outcome outcome = workspace.run({"eval", "-f", "sharded.yaml", "--load_path", path});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const double found = std::stod(outcome.out.substr(outcome.out.find("CrossEntropy") + 12));
    CHECK(found == doctest::Approx(info.scores.at("metrics/eval/CrossEntropy")).epsilon(1e-5));
  }
}

}  // namespace

TEST_CASE("inspect, export and eval read a sharded checkpoint in one process") {
  check_commands_read_shards(shared_folder());
}

TEST_CASE("ranks save shards to S3, and resume and prune them" * needs_s3()) {
  // The ranks find the server through the environment that they inherit.
  if (!is_rank()) S3Server::get();
  check_commands_read_shards("s3://runs/sharded");
}

}  // namespace composer::test::sharded_checkpoint_test
