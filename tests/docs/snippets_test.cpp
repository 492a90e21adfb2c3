// The docs' C++, as it stands there. tests/interop/docs_test.py checks that each block is here or
// in examples/.
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <torch/nn.h>

#include <composer/composer.h>

#include <tests/support/scoped_variable.h>
#include <tests/tuner/toy_calibration.h>

#include <tests/support/test.h>

namespace composer::test::snippets_test {
namespace {

namespace fs = std::filesystem;

/// Is the current folder for as long as it lives.
class Scratch : public TemporaryFolder {
 public:
  Scratch() { fs::current_path(path()); }
  ~Scratch() {
    std::error_code ignored;
    fs::current_path(root_, ignored);
  }

  /// Makes a folder of the repository stand in for a model on the hub.
  void stand_in(const fs::path& name, const fs::path& recorded) const {
    fs::create_directories(name);
    fs::copy(root_ / recorded, name);
  }

 private:
  fs::path root_ = fs::current_path();
  ScopedVariable offline_{"HF_HUB_OFFLINE", "1"};
};

/// Two classes that a linear layer can tell apart.
struct Toy {
  // From a random start, label smoothing may raise the plain loss.
  Toy() {
    for (const at::Tensor& parameter : my_module->parameters()) parameter.detach().zero_();
  }

  at::Tensor labels = torch::arange(256) % 2;
  at::Tensor inputs = (labels * 2.0 - 1).unsqueeze(1).repeat({1, 4});
  torch::nn::Linear my_module{4, 2};

  double loss() {
    return torch::nn::functional::cross_entropy(my_module(inputs), labels).item<double>();
  }
};

struct ScansHparams {
  std::string folder;
  composer::Sampling sampling;
  composer::SyntheticHparams synthetic;

  void describe(composer::Schema& s) {
    s.field("folder", folder, "Where the scans are");
    s.mixin(sampling);
    s.mixin(synthetic);
  }
};

std::shared_ptr<Dataset> open_scans(const ScansHparams& /*hparams*/) {
  return TensorDataset::make(torch::zeros({2, 1, 64, 64}), torch::arange(2));
}

struct Scans : composer::Factory<Scans, composer::Dataset, ScansHparams> {
  static constexpr composer::PluginInfo info{"scans", "Chest scans"};

  static std::shared_ptr<composer::Dataset> build(const ScansHparams& hparams,
                                                  const composer::DatasetContext& context) {
    if (!hparams.synthetic.use_synthetic) return open_scans(hparams);
    return composer::synthetic_twin(hparams.synthetic,
                                    {.size = 5000, .data_shape = {1, 64, 64}, .num_classes = 3},
                                    hparams.sampling, context);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Toy, "README and embedding: a Trainer lowers a plain module's loss") {
  using namespace composer::literals;
  const double before = loss();

  composer::configure_process();
  composer::Trainer trainer({
      .model = std::make_shared<composer::Classifier>(my_module),
      .train_data = composer::TensorDataset::make(inputs, labels),
      .optimizer = composer::AdamW::with({.lr = 1e-3}),
      .algorithms = {composer::LabelSmoothing::make({.smoothing = 0.1})},
      .hparams = {.max_duration = 10_ep, .train_batch_size = 128},
  });
  trainer.fit();

  my_module->to(at::kCPU);
  CHECK(loss() < before);
}

TEST_CASE("embedding: a run from YAML") {
  const Scratch scratch;
  scratch.write("run.yaml", R"(
model: mlp
train_dataset: {synthetic: {total_dataset_size: 16, data_shape: [4], num_classes: 2}}
max_duration: 1ep
train_batch_size: 8
save_folder: saved
)");

  const composer::RunHparams run = composer::load_run({.file = "run.yaml"}).hparams;
  composer::configure_process_for(run);
  composer::Trainer(composer::assemble(run)).fit();

  CHECK(fs::exists("saved/ep1-ba2/manifest.json"));
}

TEST_CASE_FIXTURE(Toy, "launching: an application joins its ranks") {
  using namespace composer::literals;
  TrainerOptions options{.model = std::make_shared<Classifier>(my_module),
                         .train_data = TensorDataset::make(inputs, labels),
                         .optimizer = AdamW::with(),
                         .hparams = {.max_duration = 1_ep, .train_batch_size = 128}};

  options.process_group = composer::join_ranks();
  composer::configure_process({}, *options.process_group);
  composer::Trainer trainer(options);

  CHECK(options.process_group->rank() == 0);
  CHECK(trainer.step());
}

TEST_CASE("configuration: a struct's hparams are loaded and checked") {
  struct Job {
    int batch_size = 32;
    composer::Time length;

    void describe(composer::Schema& s) {
      s.field("batch_size", batch_size, "Samples in a batch").at_least(1);
      s.field("length", length, "How long to train").required();
    }
  };
  const Scratch scratch;
  scratch.write("job.yaml", "{batch_size: 8, length: 3ep}");
  const Registry registry;

  const auto [job, notices] = composer::load<Job>(registry, {.file = "job.yaml"});

  CHECK(job.batch_size == 8);
  CHECK(notices.empty());
  CHECK_FAILS(ConfigError, "length", load<Job>(registry, {.text = "batch_size: 8"}));
}

TEST_CASE("synthetic data: a dataset of one's own has a twin") {
  CHECK(Scans::make()->size() == 2);
  CHECK(Scans::make({.synthetic = {.use_synthetic = true}})->size() == 5000);
}

TEST_CASE_FIXTURE(Toy, "algorithms: MixUp in a loop of one's own") {
  torch::nn::Linear& network = my_module;
  const uint64_t seed = 5;
  const int64_t step = 0;

  composer::RandomStream random(composer::RandomKey(seed).with(step));
  const composer::Pairing pairing = composer::draw_mixup(inputs.size(0), /*alpha=*/0.2, random);
  const at::Tensor logits = network->forward(composer::mix_values(inputs, pairing));
  composer::cross_entropy(logits, composer::mix_labels({labels}, pairing)).backward();

  CHECK(network->weight.grad().norm().item<double>() > 0);
}

TEST_CASE("algorithms: surgery reaches the slots of a model") {
  struct Net : composer::nn::Layer {
    composer::nn::Slot& conv = add_slot("conv", torch::nn::Conv2d(3, 32, 3));
    composer::nn::Slot& pool = add_slot("pool", torch::nn::MaxPool2d(2));
    at::Tensor forward(const at::Tensor& x) override { return pool(conv(x).relu()); }
  };
  const auto network = std::make_shared<Net>();

  composer::apply_blurpool(*network, {.min_channels = 32});

  CHECK(network->named_buffers().contains("pool.filt2d"));
  CHECK(network->forward(torch::ones({1, 3, 10, 10})).size(-1) == 4);
}

TEST_CASE("recompute: a model marks its segment") {
  static constexpr auto make_block = [] { return torch::nn::Linear(8, 64); };
  struct Net : composer::nn::Layer {
    composer::nn::Slot& block = add_slot("block", make_block()).mark_segment();
    composer::nn::Slot& head = add_slot("head", torch::nn::Linear(64, 10));
    at::Tensor forward(const at::Tensor& x) override { return head(block(x)); }
  };
  Net network;

  const auto segments = nn::find_segments(network);
  REQUIRE(segments.size() == 1);
  CHECK(segments[0].path == "block");
  CHECK(network.forward(torch::ones({1, 8})).size(1) == 10);
}

TEST_CASE_FIXTURE(Toy, "GPUs: a model allows graphs") {
  struct MyModel : composer::Classifier {
    using Classifier::Classifier;
    bool capturable() const override { return true; }
  };
  CHECK(MyModel(my_module).capturable());
}

TEST_CASE("jagged tensors and embedding tables: features are padded and pooled") {
  const composer::KeyedJaggedTensor features({"clicked", "country"}, torch::tensor({10, 11, 3, 4}),
                                             torch::tensor({2, 0, 1, 1}));
  const at::Tensor padded = composer::to_padded_dense(features["clicked"]);
  CHECK(padded.equal(torch::tensor({{10, 11}, {0, 0}})));

  const auto network = std::make_shared<torch::nn::Module>();
  const Batch batch{{"sparse", features}};

  const composer::TableHparams clicked{.name = "clicked",
                                       .num_embeddings = 10'000,
                                       .embedding_dim = 64,
                                       .optimizer = {.adam = composer::TableAdam{.lr = 0.01}}};
  const auto tables = std::make_shared<composer::EmbeddingBagCollection>(
      composer::EmbeddingsHparams{.tables = {clicked}});
  network->register_module("embeddings", tables);

  const composer::KeyedTensor pooled = tables->forward(batch.keyed_jagged("sparse"));

  CHECK(pooled["clicked"].ne(0).sum(1).equal(torch::tensor({64, 0})));
  CHECK(embedding_collections(*network).contains("embeddings."));
}

TEST_CASE("sequence tasks: a model continues a prompt") {
  const auto model = composer::TransformerLM::make({.task = {.tokenizer_name = "bytes"}});
  const auto texts =
      model->generate({"Once upon"}, {.max_decode_steps = 40, .search = {.num_beams = 4}});

  CHECK(texts.size() == 1);
}

TEST_CASE("tokenizers: a text is encoded, framed and decoded") {
  const Scratch scratch;
  scratch.write("bert-base-uncased/vocab.txt",
                "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhello\n,\nworld\n");

  const auto tokenizer = composer::load_tokenizer("bert-base-uncased");
  const std::vector<int64_t> ids = tokenizer->encode("Hello, world");
  const composer::Encoding framed = tokenizer->frame(ids);
  const std::string text = tokenizer->decode(framed.ids);
  tokenizer->save("my_tokenizer");

  CHECK(framed.ids == std::vector<int64_t>{2, 5, 6, 7, 3});
  CHECK(text == "hello, world");
  CHECK(load_tokenizer("my_tokenizer")->fingerprint() == tokenizer->fingerprint());
}

TEST_CASE("transformers: a pretrained model is saved for Python") {
  const Scratch scratch;
  scratch.stand_in("distilbert/distilgpt2", "tests/models/transformers/gpt2");

  const auto model = composer::GPT2::make(
      {.common = {.pretrained_model_name = "distilbert/distilgpt2", .use_pretrained = true}});
  composer::save_pretrained(*model, "my_gpt2");

  const at::Tensor published =
      read_safetensors("distilbert/distilgpt2/model.safetensors").at("wte.weight");
  CHECK(
      read_safetensors("my_gpt2/model.safetensors").at("transformer.wte.weight").equal(published));
}

TEST_CASE("tuning: the search alone") {
  const Testbed testbed{
      .batch_size = 32,
      .cpus = 4,
      .calibrate = [](const detail::CalibrationPlan& plan) { return toy_calibration(8, plan); },
      .evaluate =
          [](const Trial& trial) {
            return TrialResult{.cost = {.step_seconds = trial.strategy.stage() == 2 ? 1.0 : 2.0}};
          }};

  composer::Tuner tuner({.sharding = {{.enable_tuning = true}}, .nproc = 4});
  const auto& passes = tuner.tuning_passes_name();
  const composer::TuningResult result = tuner.tune(testbed);
  const composer::Strategy& winner = tuner.dist_strategy();

  CHECK(passes == std::vector<std::string>{"sharding"});
  CHECK(result.trials.size() == 4);
  CHECK(winner.stage() == 2);
}

}  // namespace composer::test::snippets_test
