#include <set>
#include <string>
#include <string_view>

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <composer/algorithms/alibi.h>
#include <composer/embedding/collection.h>
#include <composer/sequence/language_model.h>

#include <tests/device/gpu/graph_runs.h>
#include <tests/device/simulator/simulator.h>

namespace composer::test::model_passes_test {
namespace {

/// The runs of the models named, or of all.
void for_models(const std::set<std::string_view>& names,
                const std::function<void(RunHparams)>& check) {
  const TemporaryFolder folder;
  size_t found = 0;
  for_each_model([&](RunHparams run) {
    if (!names.empty() && !names.contains(run.model.name())) return;
    ++found;
    run.output_dir = folder.path();
    run.optimizers = SGD::with({.lr = 1e-3});
    run.trainer.seed = 1;
    check(std::move(run));
  });
  CHECK(found >= names.size());
}

/// What the device has been asked for from one event to another, each time.
struct Meter {
  std::shared_ptr<Callback> between(Event from, Event to) {
    return std::make_shared<Watcher>([=, this](Event event, State& /*state*/) {
      if (event == from) start = simulator::counts();
      if (event == to) counts.push_back(simulator::counts() - start);
    });
  }

  simulator::Counts start;
  std::vector<simulator::Counts> counts;
};

/// The arguments of each call of an operator in the first step.
std::vector<std::vector<c10::IValue>> any_calls_of(std::string_view name, const RunHparams& run) {
  static std::string_view wanted;
  static std::vector<std::vector<c10::IValue>> calls;
  wanted = name;
  const auto note = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    if (call.name() == wanted) calls.emplace_back(call.inputs().begin(), call.inputs().end());
    return nullptr;
  };
  Trainer trainer(on_test_device(run));
  const auto observer =
      at::addThreadLocalCallback(at::RecordFunctionCallback(note).needsInputs(true));
  const auto stop = c10::make_scope_exit([&] { at::removeCallback(observer); });
  trainer.step();
  return std::exchange(calls, {});
}

std::vector<std::vector<c10::IValue>> calls_of(std::string_view name, const RunHparams& run) {
  auto calls = any_calls_of(name, run);
  REQUIRE(!calls.empty());
  return calls;
}

}  // namespace

TEST_CASE("every model trains, evaluates and predicts, and its passes do not wait") {
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16}) {
    CAPTURE(name_of(precision));
    for_models({}, [&](RunHparams run) {
      run.trainer.precision = precision;
      run.trainer.eval_subset_num_batches = 2;
      TrainerOptions options = on_test_device(run);
      const auto data = options.val_data = options.train_data;
      Meter training;
      Meter evaluation;
      options.callbacks.push_back(training.between(Event::before_forward, Event::after_backward));
      options.callbacks.push_back(
          evaluation.between(Event::eval_batch_start, Event::eval_batch_end));
      Trainer trainer(std::move(options));
      trainer.step();
      trainer.step();
      CHECK(std::isfinite(trainer.state().loss.read()));
      CHECK(!trainer.eval().at("eval").empty());
      size_t predicted = 0;
      trainer.predict(data, [&](const Batch& /*batch*/, const Outputs& outputs) {
        predicted += outputs.all().size();
        for (const auto& [name, output] : outputs.all()) CHECK(output.device() == test_device());
        return false;
      });
      CHECK(predicted > 0);

      // Tables read their ids on the host.
      if (!embedding_collections(trainer.state().model->network()).empty()) return;
      // An evaluation waits after its last batch, to stop its clock.
      for (const simulator::Counts& counts : {training.counts.at(1), evaluation.counts.at(0)}) {
        CHECK(counts.waits == 0);
        CHECK(counts.uploads == 0);
      }
    });
  }
}

TEST_CASE("recomputed segments give the same bits, and do not wait") {
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16}) {
    CAPTURE(name_of(precision));
    for_models(
        {"bert", "gpt2", "sequence_model", "resnet_cifar", "vit_small_patch16"},
        [&](RunHparams run) {
          run.trainer.precision = precision;
          run.trainer.max_duration = 2_ba;
          const at::Tensor expected = trained_weights(without_graphs(on_test_device(run)));
          run.trainer.recompute.emplace();
          TrainerOptions options = on_test_device(run);
          Meter meter;
          options.callbacks.push_back(meter.between(Event::before_forward, Event::after_backward));
          CHECK(trained_weights(std::move(options)).equal(expected));
          CHECK(meter.counts.at(1).waits == 0);
        });
  }
}

TEST_CASE("decoding on a GPU gives the tokens and scores of the CPU") {
  for_models({"gpt2", "language_model", "sequence_model"}, [](const RunHparams& run) {
    Trainer ours(on_test_device(run));
    Trainer reference(in_plain_aten(run));
    auto& model = dynamic_cast<LanguageModel&>(*ours.state().model);
    auto& expected = dynamic_cast<LanguageModel&>(*reference.state().model);
    const Batch batch =
        reference.state().train_data->batch(std::vector<int64_t>{0, 1}, RandomKey(0));
    for (const SearchHparams& search : {SearchHparams{}, SearchHparams{.use_cache = false},
                                        SearchHparams{.do_sample = true, .top_k = 5, .top_p = 0.9},
                                        SearchHparams{.num_beams = 3}}) {
      const DecoderHparams settings{.seqlen = 12, .min_prefix_len = 2, .search = search};
      const NamedTensors decoded = model.decode(batch.to(test_device()), settings);
      const NamedTensors wanted = expected.decode(batch, settings);
      REQUIRE(!wanted.empty());
      for (const auto& [name, tensor] : wanted) {
        CHECK(decoded.at(name).cpu().allclose(tensor, 1e-4, 1e-4));
      }
      const std::vector<std::vector<int64_t>> prompts{{3}, {4, 5, 6}};
      CHECK(model.generate_ids(prompts, settings) == expected.generate_ids(prompts, settings));
    }
  });
}

TEST_CASE("a transformer replays with alibi and the cross-entropy's kernel") {
  for_models({"bert", "gpt2"}, [](RunHparams run) {
    run.trainer.max_duration = 5_ba;
    run.algorithms = {Alibi::with({.max_sequence_length = 8})};
    TrainerOptions graphed = on_test_device(run);
    TrainerOptions eager = without_graphs(on_test_device(run));
    WatchedRun watched(std::move(graphed));
    CHECK(watched.fit().weights().equal(trained_weights(std::move(eager)).cpu()));
    CHECK(watched.watch->replayed == std::vector<int64_t>{4, 5});
  });
}

TEST_CASE("full rows reach causal attention without a mask") {
  for_models({"gpt2", "language_model"}, [](const RunHparams& run) {
    for (const auto& arguments : calls_of("aten::scaled_dot_product_attention", run)) {
      CHECK(arguments.at(3).isNone());
      CHECK(arguments.at(5).toBool());
    }
  });
}

TEST_CASE("the MNIST classifier and a loss over pixels avoid what deterministic_mode refuses") {
  for_models({"mnist_classifier"}, [](const RunHparams& run) {
    CHECK(any_calls_of("aten::adaptive_avg_pool2d", run).empty());
    Trainer trainer(on_test_device(run));
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
    CHECK_NOTHROW(trainer.step());
    test_device();
  });
  for_models({"deeplabv3"}, [](const RunHparams& run) {
    for (const auto& arguments : calls_of("aten::nll_loss2d_forward", run)) {
      CHECK(arguments.at(3).toInt() == at::Reduction::None);
    }
  });
}

TEST_CASE("ResNets compute in channels-last, from images that are not") {
  for_models({"resnet", "resnet_cifar"}, [](RunHparams run) {
    run.trainer.precision = Precision::amp_bf16;
    for (const auto& arguments : calls_of("composer::batch_norm", run)) {
      CHECK(arguments.at(0).toTensor().is_contiguous(at::MemoryFormat::ChannelsLast));
    }
  });
}

}  // namespace composer::test::model_passes_test
