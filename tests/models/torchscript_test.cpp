// The modules and PyTorch's results are from scripts/record/torchscript.py.
#include <composer/algorithms/channels_last.h>
#include <composer/algorithms/ema.h>
#include <composer/algorithms/layer_freezing.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/swa.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/models/torchscript.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::torchscript_test {
namespace {

const std::filesystem::path scripts = "tests/models/scripts";

std::shared_ptr<Model> load(const std::filesystem::path& path) {
  return TorchScript::make({.path = path});
}

const NamedTensors& recorded() {
  static const NamedTensors tensors = read_safetensors(scripts / "convnet.safetensors");
  return tensors;
}

TrainerOptions run_of(const char* script) {
  return {.model = load(scripts / script),
          .train_data = TensorDataset::make(recorded().at("x"), recorded().at("y"), {false, false}),
          .optimizer = SGD::with({.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01}),
          .device = at::kCPU,
          .hparams = {.max_duration = 2_ep, .train_batch_size = 4, .seed = 1}};
}

at::Tensor logits_of(Model& model) {
  return model.forward({{"input", recorded().at("x")}})["logits"];
}

void check_resumes(const std::function<TrainerOptions()>& options) {
  Trainer first(options());
  for (int i = 0; i < 4; ++i) first.step();
  Trainer second(options());
  second.restore_state(first.save_state());
  first.fit();
  second.fit();
  CHECK(weights_of(*second.state().model).equal(weights_of(*first.state().model)));
}

TEST_CASE("a scripted module trains as PyTorch trains its class, step for step") {
  for (const bool channels_last : {false, true}) {
    CAPTURE(channels_last);
    const double tolerance = channels_last ? 1e-5 : 1e-6;
    TrainerOptions options = run_of("convnet.pt");
    const auto recorder = std::make_shared<Recorder>();
    options.loggers = {recorder};
    if (channels_last) options.algorithms = {ChannelsLast::make()};
    Trainer trainer(options);
    trainer.fit();

    const at::Tensor losses = at::tensor(recorder->values("loss/train/total"), at::kFloat);
    CHECK(losses.allclose(recorded().at("losses"), 0, tolerance));
    const NamedTensors expected = detail::tensors_under("model.", recorded());
    const NamedTensors weights = options.model->save_state();
    CHECK(weights.size() == expected.size());
    for (const auto& entry : expected) {
      CAPTURE(entry.first);
      CHECK(weights.at(entry.first).allclose(entry.second, 0, tolerance));
    }
    const at::Tensor logits = trainer.predict(options.train_data).at("logits");
    CHECK(logits.allclose(recorded().at("logits"), 0, tolerance));
  }
}

TEST_CASE("a scripted module keeps its hierarchy, and each part its own mode") {
  const auto model = load(scripts / "dropout.pt");
  const auto modules = model->network().named_modules();
  CHECK(modules.keys() == std::vector<std::string>{"", "features", "features.0", "features.1",
                                                   "features.2", "first", "second", "dropout",
                                                   "head"});
  CHECK(model->tensors().at("first.weight").is_same(model->tensors().at("second.weight")));

  model->network().eval();
  const at::Tensor before = weights_of(*model);
  CHECK(logits_of(*model).equal(logits_of(*model)));
  modules["dropout"]->train();
  CHECK(!logits_of(*model).equal(logits_of(*model)));
  CHECK(weights_of(*model).equal(before));
}

TEST_CASE("a scripted module with dropout resumes bit for bit, while its inputs change size") {
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16}) {
    const auto options = [&] {
      TrainerOptions run = run_of("dropout.pt");
      run.hparams.precision = precision;
      run.callbacks = {
          on(Event::after_dataloader,
             [](State& state) {
               const int64_t height = 4 + (state.timestamp.batch / 2);
               state.batch.set(0, state.batch[0].slice(2, 0, height));
             }),
          on(Event::after_forward, [=](State& state) {
            CHECK(state.outputs["logits"].element_size() == (precision == Precision::fp32 ? 4 : 2));
          })};
      return run;
    };
    check_resumes(options);
  }
}

TEST_CASE("algorithms that work on the weights reach a scripted module's, and resume") {
  const at::Tensor plain = trained_weights(run_of("dropout.pt"));
  for (const Choice<Algorithm>& algorithm :
       {EMA::with({.smoothing = 0.5, .train_with_ema_weights = true}), SAM::with(),
        SWA::with({.swa_start = 1_ba, .swa_end = 5_ba, .update_interval = 1_ba}),
        LayerFreezing::with({.freeze_start = 0})}) {
    CAPTURE(algorithm.name());
    const auto options = [&] {
      TrainerOptions run = run_of("dropout.pt");
      run.algorithms = {algorithm.build()};
      return run;
    };
    CHECK(!trained_weights(options()).equal(plain));
    check_resumes(options);
  }
}

TEST_CASE("export_for_inference writes the trained script, for this model only") {
  const TemporaryFolder folder;
  const auto exporter = [&] {
    return ExportForInference::make({ExportFormat::torchscript}, {folder.path()});
  };
  TrainerOptions options = run_of("dropout.pt");
  options.callbacks = {exporter()};
  const at::Tensor trained = trained_weights(options);
  CHECK(weights_of(*load(folder / "model.pt")).equal(trained));
  CHECK(!weights_of(*load(scripts / "dropout.pt")).equal(trained));

  TrainerOptions other = toy_run(1_ba);
  other.callbacks = {exporter()};
  CHECK_FAILS(ConfigError, "only the model torchscript", Trainer{other});
}

TEST_CASE("a trace trains unless a mode is baked into it") {
  TrainerOptions options = toy_run(2_ba);
  options.model = load(scripts / "traced.pt");
  const at::Tensor before = weights_of(*options.model);
  CHECK(!trained_weights(options).equal(before));
  CHECK_FAILS(DataError, "its batch_norm cannot switch", load(scripts / "traced_norm.pt"));
  CHECK_FAILS(DataError,
              "its dropout cannot switch between training and evaluation; give it self.training",
              load(scripts / "traced_dropout.pt"));
}

TEST_CASE("a script's hooks run or are refused, and so is state that is changed in place") {
  const Batch ones{{"input", at::ones({1, 3})}};
  CHECK_FAILS(DataError, "has forward hooks", load(scripts / "hooked.pt"));
  const auto model = load(scripts / "hooked_inside.pt");
  const NamedTensors weights = model->save_state();
  const at::Tensor doubled = 2 * weights.at("0.weight").sum(1) + weights.at("0.bias");
  CHECK(model->forward(ones)["logits"][0].allclose(doubled, 0, 1e-6));

  CHECK_FAILS(DataError, "keeps state in 'count'",
              load(scripts / "counting_in_tensor.pt")->forward(ones));
  CHECK_FAILS(DataError, "keeps state in 'counts'",
              load(scripts / "counting_in_list.pt")->forward(ones));
}

TEST_CASE("the loss of a scripted module follows the dataset") {
  const auto build = [](std::optional<Loss> loss) {
    return TorchScript::make({.path = scripts / "traced.pt", .loss = loss}, {.num_targets = 3});
  };
  const Batch batch{{"input", at::ones({2, 3})}, {"target", at::zeros({2, 3})}};
  const auto model = build(Loss::l1);
  const Outputs outputs = model->forward(batch);
  CHECK(model->loss(outputs, batch).at("total").allclose(outputs["predictions"].abs().mean()));
  CHECK(std::dynamic_pointer_cast<Regressor>(build({})) != nullptr);
  CHECK_FAILS(ConfigError, "the dataset is for regression", build(Loss::cross_entropy));
}

TEST_CASE("a file that is no trainable script is refused with what it is") {
  const std::filesystem::path saved = "tests/checkpoint/torch_save";
  CHECK_FAILS(DataError, "is a state_dict", load(saved / "state_dict.pt"));
  CHECK_FAILS(DataError, "is a pickled module", load(saved / "module.pt"));
  CHECK_FAILS(DataError, "is a pickle,", load(saved / "tensors_legacy.pt"));
  CHECK_FAILS(DataError, "is a safetensors file", load(scripts / "convnet.safetensors"));
  CHECK_FAILS(DataError, "is a torch.export archive", load(scripts / "exported.pt2"));
  CHECK_FAILS(DataError, "is not a TorchScript archive", load("README.md"));
  CHECK_FAILS(DataError, "is damaged", load(TemporaryFolder().write("cut.pt", "PK\3\4 and so on")));
  CHECK_FAILS(DataError, "absent.pt", load("absent.pt"));
  CHECK_FAILS(DataError, "(x: Tensor, mask: Tensor)", load(scripts / "two_inputs.pt"));
  CHECK_FAILS(DataError, "returns Tuple[Tensor, Tensor]", load(scripts / "two_outputs.pt"));
  CHECK_FAILS(DataError, "keeps state in 'calls'", load(scripts / "counting.pt"));
  CHECK_FAILS(DataError, "torch.jit.freeze", load(scripts / "frozen.pt"));
  CHECK_FAILS(Error, "fails on an input of shape [12, 3, 6, 6]",
              logits_of(*load(scripts / "traced.pt")));
}

}  // namespace
}  // namespace composer::test::torchscript_test
