// Training through the Trainer, against PyTorch in float64. scripts/record/parity.py records the
// values and explains them. The images are Fashion-MNIST's (Xiao, Rasul and Vollgraf; copyright
// 2017 Zalando SE, MIT License).
//
// PyTorch's own float32 runs set the tolerances. Most change each tensor to within 2e-5 of the
// float64 change. But now and then rounding tips a ReLU or a maximum the other way, and that run
// strays by 2e-3; which run it is depends on the CPU. So every case may stray as far as PyTorch's
// unlucky one, while the median optimizer case must be about as close as PyTorch's.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <composer/checkpoint/safetensors.h>
#include <composer/data/tensor_dataset.h>
#include <composer/optim/schedulers.h>
#include <composer/trainer/trainer.h>

#include <tests/models/from_yaml.h>
#include <tests/optim/recorded.h>

#include <tests/support/test.h>

namespace composer::test::parity_test {

using Json = nlohmann::json;

namespace {

constexpr int64_t batch_size = 16;
constexpr int64_t classes = 10;
constexpr int64_t buckets = 8;
/// How many times PyTorch's float32 error ours may be.
constexpr double margin = 5;

at::Tensor noise(int64_t count, int64_t seed) {
  constexpr int64_t prime = 16'777'213;
  at::Tensor values = at::empty({count}, at::kDouble);
  auto* out = values.mutable_data_ptr<double>();
  for (int64_t i = 0; i < count; ++i) {
    int64_t x = (i + 7'919 * (seed + 1)) % prime;
    for (int round = 0; round < 2; ++round) x = (x * x + 12'345) % prime;
    out[i] = static_cast<double>(x) * 2 / prime - 1;
  }
  return values;
}

at::Tensor first_value(const std::string& name, const at::Tensor& like, int64_t seed) {
  const at::Tensor values = noise(like.numel(), seed).view(like.sizes());
  if (like.dim() > 1) return values * std::sqrt(3.0 / static_cast<double>(like[0].numel()));
  return values / 8 + (name.ends_with("weight") ? 0.5 : 0);
}

at::Tensor sketch(const at::Tensor& change) {
  const at::Tensor with_signs = change.flatten() * noise(change.numel(), 0).sign();
  const int64_t padding = (buckets - change.numel() % buckets) % buckets;
  return at::constant_pad_nd(with_signs, {0, padding}).view({-1, buckets}).sum(0);
}

/// Returns a copy of the model's state.
NamedTensors set_first_values(const Model& model) {
  NamedTensors parameters;
  for (const auto& item : model.network().named_parameters()) parameters[item.key()] = item.value();
  for (int64_t seed = 0; const auto& [name, parameter] : parameters) {
    parameter.detach().copy_(first_value(name, parameter, seed++));
  }
  NamedTensors state = model.save_state();
  for (auto& [name, tensor] : state) tensor = tensor.to(at::kDouble);
  return state;
}

/// Relative, and the largest over the steps or the tensors.
struct Errors {
  double loss = 0;
  double tensor = 0;
};

Errors train(const Json& recipe, const NamedTensors& recorded, bool fast_paths) {
  const auto expected = [&](const char* part) {
    return recorded.at(recipe["name"].get<std::string>() + "/" + part);
  };
  const auto channels = recipe["channels"].get<int64_t>();
  const at::Tensor inputs = recorded.at("images").div(256).repeat({1, channels, 1, 1});
  const auto model = model_from_yaml(recipe["model"].dump(),
                                     {.input = {channels, 28, 28}, .num_classes = classes});
  const NamedTensors before = set_first_values(*model);
  Trainer trainer({
      .model = model,
      .train_data = TensorDataset::make(inputs, recorded.at("labels"), {.shuffle = false}),
      .optimizer = choice_in<Optimizer>("optimizer: " + recipe["optimizer"].dump()),
      .schedulers = {LinearDecay::make()},
      .device = at::kCPU,
      .hparams = {.max_duration = Time::parse(fmt::format("{}ba", recipe["steps"].get<int>())),
                  .train_batch_size = batch_size,
                  .fast_paths = fast_paths},
  });
  std::vector<double> losses;
  for (bool more = true; more;) {
    more = trainer.step();
    losses.push_back(trainer.state().loss.read());
  }

  std::vector<at::Tensor> sketches;
  for (const auto& [name, after] : model->save_state()) {
    sketches.push_back(sketch(after - before.at(name)));
  }
  REQUIRE(std::ssize(losses) == expected("losses").size(0));
  REQUIRE(std::ssize(sketches) == expected("sketches").size(0));
  const at::Tensor distances = (at::stack(sketches) - expected("sketches")).norm(2, 1);
  return {.loss = (at::tensor(losses) / expected("losses") - 1).abs().max().item<double>(),
          .tensor = (distances / expected("scales")).max().item<double>()};
}

std::vector<Json> recipes(const std::string& kind) {
  std::ifstream file("tests/parity/cases.jsonl");
  std::vector<Json> found;
  for (std::string line; std::getline(file, line);) {
    const Json recipe = Json::parse(line);
    if (recipe["name"].get<std::string>().starts_with(kind)) found.push_back(recipe);
  }
  REQUIRE_FALSE(found.empty());
  return found;
}

Errors float32_errors(const Json& recipe) {
  const Json& errors = recipe["float32_error"];
  return {.loss = errors["loss"].get<double>(), .tensor = errors["tensor"].get<double>()};
}

Errors worse(const Errors& a, const Errors& b) {
  return {.loss = std::max(a.loss, b.loss), .tensor = std::max(a.tensor, b.tensor)};
}

double median(std::vector<Errors> errors, double Errors::* part) {
  std::ranges::sort(errors, {}, part);
  return errors[errors.size() / 2].*part;
}

/// Trains each case of that kind, checks it against PyTorch's unlucky run, and returns its errors.
std::vector<Errors> check_cases(const std::string& kind, bool fast_paths) {
  const NamedTensors recorded = read_safetensors("tests/parity/recorded.safetensors");
  Errors unlucky;
  for (const Json& recipe : recipes("optimizer")) unlucky = worse(unlucky, float32_errors(recipe));

  std::vector<Errors> ours;
  for (const Json& recipe : recipes(kind)) {
    INFO(recipe["name"].get<std::string>());
    ours.push_back(train(recipe, recorded, fast_paths));
    const Errors allowed = worse(unlucky, float32_errors(recipe));
    CHECK(ours.back().loss <= margin * allowed.loss);
    CHECK(ours.back().tensor <= margin * allowed.tensor);
  }
  return ours;
}

}  // namespace

TEST_CASE("20 steps of every optimizer match PyTorch, with and without the fast paths") {
  std::vector<Errors> theirs;
  for (const Json& recipe : recipes("optimizer")) theirs.push_back(float32_errors(recipe));
  for (const bool fast_paths : {true, false}) {
    CAPTURE(fast_paths);
    const std::vector<Errors> ours = check_cases("optimizer", fast_paths);
    CHECK(median(ours, &Errors::loss) <= margin * median(theirs, &Errors::loss));
    CHECK(median(ours, &Errors::tensor) <= margin * median(theirs, &Errors::tensor));
  }
}

TEST_CASE("every model and layer trains as its twin does") { check_cases("model", true); }

TEST_CASE("no optimizer lacks a recorded case") {
  std::set<std::string> covered;
  for (const Json& recipe : recipes("optimizer")) covered.insert(recipe["optimizer"].begin().key());
  CHECK(covered == registered_names<Optimizer>());
}

}  // namespace composer::test::parity_test
