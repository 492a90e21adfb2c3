#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/support/composer_process.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::predict_test {

TEST_CASE("evaluation and prediction read a table as the training table was read" *
          needs_tables()) {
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
    return outcome.out + outcome.err;
  };
  const std::string console = run({"train", "--save_folder", "saved", "--save_interval", "10ep"});
  CHECK(console.find("'kind', with 2 classes: 'ant' (2), 'cat' (2)") != std::string::npos);
  const std::string metrics = folder.read("runs/toy/metrics.jsonl");
  CHECK(metrics.substr(metrics.rfind("metrics/eval/Accuracy"))
            .starts_with("metrics/eval/Accuracy\":1"));

  run({"predict", "--load_path", "saved", "--val_dataset.table.path", "new.csv", "--output",
       "new.safetensors"});
  const at::Tensor classes = read_safetensors(folder / "new.safetensors").at("logits").argmax(1);
  CHECK(classes.equal(at::tensor({1, 1, 0}, at::kLong)));
  CHECK(nlohmann::json::parse(folder.read("new.names.json")).dump() ==
        R"({"classes":["ant","cat"]})");
}

TEST_CASE("predict classifies images that have no labels, and names the rows and the columns") {
  const Workspace folder;
  const std::string image = detail::read_file("tests/datasets/images/kinds/baseline.jpg", 1 << 20);
  for (const auto* name : {"train/ant/1.jpg", "train/cat/1.jpg", "new/b.jpg", "new/unknown/c.jpg",
                           "new/.hidden/d.jpg"}) {
    folder.write(name, image);
  }
  folder.write("new/a.jpg", "broken");
  folder.write("run.yaml", R"(model: {mlp: {hidden_sizes: []}}
train_dataset: {image_folder: {datadir: train, crop_size: 4}}
max_duration: 1ep
train_batch_size: 2
)");
  REQUIRE(folder.run({"train", "-f", "run.yaml", "--save_folder", "saved"}).status == 0);
  folder.write(
      "run.yaml",
      folder.read("run.yaml") +
          "val_dataset: {image_folder: {datadir: new, is_train: false, skip_broken: true}}");
  const Outcome outcome =
      folder.run({"predict", "-f", "run.yaml", "--load_path", "saved", "-o", "p.safetensors"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(read_safetensors(folder / "p.safetensors").at("logits").sizes() == at::IntArrayRef{2, 2});
  CHECK(nlohmann::json::parse(folder.read("p.names.json")).dump() ==
        R"({"classes":["ant","cat"],"samples":["new/b.jpg","new/unknown/c.jpg"]})");
}

}  // namespace composer::test::predict_test
