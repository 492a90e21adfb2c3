#include <map>
#include <string>
#include <vector>

#include <fmt/ranges.h>
#include <torch/autograd.h>

#include <composer/algorithms/ghost_batchnorm.h>
#include <composer/hparams/load.h>
#include <composer/kernels/allocator.h>
#include <composer/nn/layers.h>
#include <composer/nn/recompute.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/models/from_yaml.h>
#include <tests/run/plugin_settings.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::recompute_test {
namespace {

TrainerOptions run_from(const std::string& yaml) {
  static const Registry registry = builtin_registry();
  TrainerOptions options = assemble(load<RunHparams>(registry, {.text = yaml}).hparams);
  options.loggers.clear();
  return options;
}

/// The gradients and buffers after one forward and backward pass, which is then undone.
std::vector<at::Tensor> results_of_pass(Model& model, const at::Tensor& images) {
  auto& network = dynamic_cast<nn::Layer&>(model.network());
  std::vector<at::Tensor> before = network.buffers();
  for (at::Tensor& buffer : before) buffer = buffer.clone();
  torch::manual_seed(0);
  std::vector<at::Tensor> results =
      torch::autograd::grad({network.forward(images).square().mean()}, network.parameters());
  for (size_t i = 0; const at::Tensor& buffer : network.buffers()) {
    results.push_back(buffer.clone());
    buffer.copy_(before[i++]);
  }
  return results;
}

std::vector<std::shared_ptr<const nn::Slot::Wrapper>> recompute_all(Model& model) {
  std::vector<std::shared_ptr<const nn::Slot::Wrapper>> wrappers;
  for (const nn::Segment& segment : nn::find_segments(model.network())) {
    wrappers.push_back(nn::recompute(*segment.slot));
  }
  return wrappers;
}

DataShape shape_of(const at::Tensor& images) {
  return {.input = images.sizes().slice(1).vec(), .num_classes = 3};
}

}  // namespace

TEST_CASE("the deep models mark segments, and recomputing them changes nothing") {
  const std::map<std::string, size_t> segments{
      {"{mlp: {hidden_sizes: [8, 8], dropout: 0.5}}", 5},
      {"{resnet_cifar: {model_name: resnet_9}}", 2},
      {"{resnet_cifar: {model_name: resnet_20}}", 9},
      {"{resnet: {model_name: resnet50, width_per_group: 4}}", 16},
      {"efficientnetb0", 16},
      {"{vit_small_patch16: {depth: 2, dropout: 0.1}}", 2},
      {"{deeplabv3: {backbone_arch: resnet18, use_plus: false}}", 13},
      {"{deeplabv3: {backbone_arch: resnet18}}", 16}};
  const at::Tensor images = at::arange(4 * 3 * 16 * 16).square().sin().view({4, 3, 16, 16});
  for (const auto& item : segments) {
    CAPTURE(item.first);
    const auto model = model_from_yaml(item.first, shape_of(images));
    const auto plain = results_of_pass(*model, images);
    const auto wrappers = recompute_all(*model);
    CHECK(wrappers.size() == item.second);
    const auto recomputed = results_of_pass(*model, images);

    // V3+ adds three gradients at the end of the first stage, and so in another order.
    const bool reorders = item.first == "{deeplabv3: {backbone_arch: resnet18}}";
    const auto same = [&](const at::Tensor& a, const at::Tensor& b) {
      return a.equal(b) || (reorders && (a - b).norm().le(1e-5 * a.norm()).item<bool>());
    };
    CHECK(std::ranges::equal(plain, recomputed, same));
  }
}

TEST_CASE("recompute changes the result of no algorithm") {
  const auto check = [](const std::vector<std::string>& algorithms, std::string_view more) {
    const std::string yaml = fmt::format("{}algorithms: [{}]\n{}\n", small_run_yaml(true),
                                         fmt::join(algorithms, ", "), more);
    CAPTURE(yaml);
    const TrainerOptions options = run_from(yaml + "recompute: {}\n");
    CHECK(trained_weights(options).equal(trained_weights(run_from(yaml))));
    CHECK(nn::find_segments(options.model->network()).size() == 4);
  };
  std::vector<std::string> all;
  for (const PluginInfo& info : builtin_registry().plugins("algorithm")) {
    if (info.name == "no_op_model" || is_for_text(info.name)) continue;
    all.push_back(plugin_yaml(info.name));
    check({all.back()}, "");
  }
  check({"{stochastic_depth: {target_layer_name: ResidualBlock, stochastic_method: sample}}"}, "");
  check(all, "fast_paths: false");
  check(all, "device_train_microbatch_size: 4\nprecision: amp_bf16");

  // With every layer as a segment, which takes in the ghost norms.
  const std::string yaml =
      fmt::format("{}algorithms: [{}]\n", small_run_yaml(true), fmt::join(all, ", "));
  CHECK(trained_weights(run_from(yaml + "recompute: {checkpoints: ['*']}\n"))
            .equal(trained_weights(run_from(yaml))));
}

TEST_CASE("recompute changes the result of no algorithm for text") {
  int tried = 0;
  for (const PluginInfo& info : builtin_registry().plugins("algorithm")) {
    if (!is_for_text(info.name)) continue;
    const std::string yaml =
        fmt::format("{}algorithms: [{}]\n", text_run_yaml(true), plugin_yaml(info.name));
    CAPTURE(yaml);
    const TrainerOptions options = run_from(yaml + "recompute: {}\n");
    CHECK(trained_weights(options).equal(trained_weights(run_from(yaml))));
    CHECK(!nn::find_segments(options.model->network()).empty());
    ++tried;
  }
  CHECK(tried == 3);
}

TEST_CASE("recompute leaves the FLOPs that count towards mfu alone") {
  const auto flops = [](std::string_view more) {
    TrainerOptions options = run_from(fmt::format(
        "{}callbacks: [speed_monitor: {{window_size: 1}}]\n{}", small_run_yaml(true), more));
    const auto recorder = std::make_shared<Recorder>();
    options.loggers = {recorder};
    Trainer(options).fit();
    return recorder->values("throughput/flops_per_sec").at(0) /
           recorder->values("throughput/batches_per_sec").at(0);
  };
  CHECK(flops("recompute: {}") == doctest::Approx(flops("")));
}

TEST_CASE("recompute halves the memory of a deep network's pass") {
  install_cpu_allocator();
  const at::Tensor images = at::ones({16, 3, 32, 32});
  const auto model = model_from_yaml("{resnet_cifar: {model_name: resnet_56}}", shape_of(images));
  const auto peak = [&] {
    release_cpu_memory();
    const int64_t before = cpu_allocator_statistics().in_use;
    results_of_pass(*model, images);
    return cpu_allocator_statistics().peak_in_use - before;
  };
  const int64_t plain = peak();
  const auto wrappers = recompute_all(*model);
  CHECK(peak() < plain / 2);
}

TEST_CASE("deeplabv3's sync_bn reaches every BatchNorm, and ghost_batchnorm refuses it on ranks") {
  const at::Tensor images = at::ones({2, 3, 8, 8});
  for (const bool sync : {false, true}) {
    const auto model = model_from_yaml(
        fmt::format("{{deeplabv3: {{backbone_arch: resnet18, sync_bn: {}}}}}", sync),
        shape_of(images));
    apply_ghost_batchnorm(model->network(), {.ghost_batch_size = 2});
    const auto sum = std::make_shared<const nn::BatchNorm::SumOverRanks>([](const auto&, bool) {});
    int norms = 0;
    model->network().apply([&](torch::nn::Module& module) {
      auto* const norm = module.as<nn::BatchNorm>();
      if (norm == nullptr || !norm->options.synchronized) return;
      norm->sum_over_ranks = sum;
      ++norms;
    });
    // 20 in the backbone and 14 in the head.
    CHECK(norms == (sync ? 34 : 0));
    if (sync) CHECK_FAILS(ConfigError, "sync_bn to false", results_of_pass(*model, images));
  }
}

}  // namespace composer::test::recompute_test
