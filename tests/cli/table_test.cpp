#include <ATen/ATen.h>

#include <composer/checkpoint/safetensors.h>

#include <tests/cli/composer_process.h>

#include <tests/support/test.h>

namespace composer::test {

TEST_CASE("evaluation and prediction read a table as the training table was read") {
  const Workspace folder;
  folder.write("train.csv", "noise,size,kind\n1,101,ant\n2,102,ant\n2,108,cat\n1,109,cat\n");
  // With their own order of columns, classes or statistics, these would be misjudged.
  folder.write("val.csv", "kind;size;noise\ncat;107,5;1\ncat;110;2\n");
  folder.write("new.csv", "size,noise\n109,1\n108,2\n100,1\n");
  folder.write("run.yaml", R"(model: {mlp: {hidden_sizes: []}}
train_dataset: {table: {path: train.csv, target: kind, standardize: true}}
val_dataset: {table: {path: val.csv}}
optimizers: {sgd: {lr: 1}}
max_duration: 10ep
train_batch_size: 4
seed: 1
run_name: toy
)");
  const auto run = [&](std::vector<std::string> words) {
    words.insert(words.end(), {"-f", "run.yaml"});
    const Outcome outcome = folder.run(words);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  };
  run({"train", "--save_folder", "saved", "--save_interval", "10ep"});
  const std::string metrics = folder.read("runs/toy/metrics.jsonl");
  CHECK(metrics.substr(metrics.rfind("metrics/eval/Accuracy"))
            .starts_with("metrics/eval/Accuracy\":1"));

  run({"predict", "--load_path", "saved", "--val_dataset.table.path", "new.csv", "--output",
       "new.safetensors"});
  const at::Tensor classes = read_safetensors(folder / "new.safetensors").at("logits").argmax(1);
  CHECK(classes.equal(at::tensor({1, 1, 0}, at::kLong)));
}

}  // namespace composer::test
