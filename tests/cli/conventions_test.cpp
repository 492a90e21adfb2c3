// A model's data keeps the meaning that it had in training.
#include <filesystem>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/checkpoint/safetensors.h>

#include <tests/support/composer_process.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::conventions_test {

namespace fs = std::filesystem;
using doctest::Contains;
using Words = std::vector<std::string>;

namespace {

struct TrainedOnTable : Workspace {
  TrainedOnTable() {
    // The sizes that are there have a mean of 104 and a deviation of 3.
    write("train.csv", R"(size,town,kind
101,Oslo,ant
101,Rome,ant
107,Oslo,"c,t"
NA,Rome,ant
107,Rome,"c,t"
)");
    write("new.csv", "town,size\nRome,110\nLima,\nOslo,98\n");
    write("run.yaml", R"(model: {mlp: {hidden_sizes: []}}
train_dataset:
  table: {path: train.csv, target: kind, standardize: true, fill_missing: true, categorical: town}
val_dataset: {table: {path: train.csv}}
optimizers: {sgd: {lr: 1}}
max_duration: 10ep
train_batch_size: 5
seed: 1
run_name: toy
save_in_run_folder: true
)");
    REQUIRE(run({"-f", "run.yaml"}).status == 0);
  }

  Outcome load(const std::string& command, Words words) const {
    words.insert(words.begin(), {command, "-f", "run.yaml", "--load_path", "runs/toy"});
    return run(words);
  }
};

}  // namespace

TEST_CASE_FIXTURE(TrainedOnTable,
                  "prediction needs only the checkpoint, and writes CSV" * needs_tables()) {
  fs::remove(*this / "train.csv");
  for (const char* output : {"p.safetensors", "p.csv"}) {
    const Outcome outcome = load("predict", {"--val_dataset.table.path", "new.csv", "-o", output});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  }
  const NamedTensors weights =
      read_safetensors(*this / "runs/toy/checkpoints/latest/model.safetensors");
  REQUIRE(weights.size() == 2);
  // The size, Oslo and Rome.
  const at::Tensor inputs = at::tensor({2.F, 0.F, 1.F, 0.F, 0.F, 0.F, -2.F, 1.F, 0.F}).view({3, 3});
  const at::Tensor logits = at::linear(inputs, weights.rbegin()->second, weights.begin()->second);
  CHECK(read_safetensors(*this / "p.safetensors").at("logits").allclose(logits));

  const std::string table = read("p.csv");
  constexpr std::string_view start =
      "prediction,probability of ant,\"probability of c,t\"\n\"c,t\",";
  REQUIRE(table.starts_with(start));
  CHECK(std::stod(table.substr(start.size())) ==
        doctest::Approx(logits.softmax(1)[0][0].item<double>()));
  CHECK(std::ranges::count(table, '\n') == 4);
}

TEST_CASE_FIXTURE(TrainedOnTable, "a changed training table changes no score" * needs_tables()) {
  fs::copy(*this / "train.csv", *this / "val.csv");
  const Words on_copy{"--val_dataset.table.path", "val.csv"};
  const std::string scores = load("eval", on_copy).out;
  CHECK(scores == Contains("Accuracy  1\n"));
  write("train.csv", "town,size,kind\nOslo,1,bee\nOslo,2,ant\n");
  CHECK(load("eval", on_copy).out == scores);

  const Outcome resumed = load("train", {"--run_name", "more", "--max_duration", "11ep"});
  CHECK(resumed.status == 1);
  CHECK(resumed.err == Contains("'bee'"));
  const Outcome reordered = load("eval", {"--val_dataset.table.features", "town", "size"});
  CHECK(reordered.status == 2);
  CHECK(reordered.err == Contains("must have the training table's features"));
}

TEST_CASE_FIXTURE(TrainedOnTable,
                  "a holdout of the training table drops no new row" * needs_tables()) {
  const Outcome outcome =
      load("predict", {"--train_dataset.table.holdout", "1", "--val_dataset.table.holdout", "1",
                       "--val_dataset.table.use_holdout", "--val_dataset.table.path", "new.csv",
                       "-o", "p.csv"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(std::ranges::count(read("p.csv"), '\n') == 4);
}

TEST_CASE_FIXTURE(Workspace, "eval refuses a model with layers that the checkpoint lacks") {
  write("run.yaml", R"(model: {mlp: {hidden_sizes: [3]}}
train_dataset: {synthetic: {total_dataset_size: 4, data_shape: [2], num_classes: 3}}
val_dataset: {synthetic: {total_dataset_size: 4, data_shape: [2], num_classes: 3}}
max_duration: 1ba
train_batch_size: 4
save_folder: saved
)");
  REQUIRE(run({"-f", "run.yaml"}).status == 0);
  const Outcome deeper =
      run({"eval", "-f", "run.yaml", "--load_path", "saved", "--hidden_sizes", "3", "3"});
  CHECK(deeper.status == 1);
  CHECK(deeper.err == Contains("and nothing trains them"));
}

TEST_CASE_FIXTURE(Workspace, "renaming a training folder moves no label") {
  for (const char* folder : {"train/cat", "train/dog", "new"}) {
    fs::create_directories(*this / folder);
    fs::copy("tests/datasets/images/kinds/alpha.png", *this / folder / "a.png");
  }
  write("run.yaml", R"(model: {mlp: {hidden_sizes: []}}
train_dataset: {image_folder: {datadir: train, crop_size: 4, mean: [0.1, 0.2, 0.3]}}
val_dataset: {image_folder: {datadir: train, is_train: false}}
max_duration: 1ep
train_batch_size: 2
save_folder: saved
)");
  REQUIRE(run({"-f", "run.yaml"}).status == 0);
  fs::rename(*this / "train/cat", *this / "train/kitten");

  const Outcome predicted = run({"predict", "-f", "run.yaml", "--load_path", "saved", "-o", "p.csv",
                                 "--val_dataset.image_folder.datadir", "new"});
  REQUIRE_MESSAGE(predicted.status == 0, predicted.err);
  CHECK(read("p.csv").starts_with("sample,prediction,probability of cat,probability of dog\n"));
  CHECK(run({"eval", "-f", "run.yaml", "--load_path", "saved"}).err ==
        Contains("has the class 'kitten', which the model's training data lacks"));
  const auto resume_without = [&](const std::string& keys) {
    return run({"-f", "run.yaml", "--load_path", "saved", "--load_ignore_keys", keys,
                "--save_folder", "more"});
  };
  CHECK(resume_without("rng").err == Contains("'kitten', which the model's training data lacks"));
  CHECK(resume_without("*.bias").status == 0);

  // A file that knows nothing of training scales the pixels as training did.
  write("alone.yaml", R"(model: {mlp: {hidden_sizes: []}}
val_dataset: {image_folder: {datadir: new, is_train: false, crop_size: 4}}
eval_batch_size: 2
load_path: saved
)");
  REQUIRE(run({"predict", "-f", "alone.yaml", "-o", "alone.csv"}).status == 0);
  CHECK(read("alone.csv") == read("p.csv"));
  CHECK(run({"predict", "-f", "alone.yaml", "-o", "x.csv", "--classes_from", "train"}).err ==
        Contains("other classes than this data has: at position 0, 'cat' and not 'dog'"));

  // Fine-tuning is free to use other classes.
  CHECK(run({"-f", "run.yaml", "--load_path", "saved", "--load_weights_only", "--save_folder",
             "tuned"})
            .status == 0);
}

}  // namespace composer::test::conventions_test
