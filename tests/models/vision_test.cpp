#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <torch/nn.h>
#include <zlib.h>

#include <composer/base/error.h>
#include <composer/models/deeplabv3.h>
#include <composer/models/efficientnet.h>
#include <composer/models/resnet.h>
#include <composer/models/vit.h>
#include <composer/nn/layer.h>

#include <tests/models/from_yaml.h>

#include <tests/support/test.h>

namespace composer::test::vision_test {

namespace {

using Shape = std::vector<int64_t>;

constexpr int64_t classes = 5;

// These three are those of scripts/record/vision.py.

at::Tensor noise(at::IntArrayRef shape, int64_t salt) {
  constexpr int64_t period = 65521;
  const int64_t count = c10::multiply_integers(shape);
  const at::Tensor index = at::arange(std::min(count, period));
  const at::Tensor values = (index * (index + 2 * salt + 1) * 31 + salt * 7919) % period;
  return (values / 32760.5 - 1).repeat({(count / period) + 1}).slice(0, 0, count).view(shape);
}

void fill(const Model& model) {
  int64_t salt = 0;
  for (const auto& [name, tensor] : model.save_state()) {
    ++salt;
    if (!tensor.is_floating_point()) continue;
    const at::Tensor values = noise(tensor.sizes(), salt);
    const bool scales = name.ends_with("weight") || name.ends_with("running_var");
    tensor.copy_(tensor.dim() > 1 ? values * std::sqrt(3 / static_cast<double>(tensor[0].numel()))
                                  : values / 5 + (scales ? 1 : 0));
  }
}

/// The relative error of the norm or of the 16 recorded values, whichever is larger.
double error_of(const at::Tensor& tensor, const nlohmann::json& sample) {
  const at::Tensor values = tensor.detach().flatten().to(at::kDouble);
  const at::Tensor recorded = at::tensor(sample.get<std::vector<double>>());
  const at::Tensor expected = recorded.slice(0, 1);
  const at::Tensor picked = values.take(at::arange(16) * 7919 % values.numel());
  return at::maximum((values.norm() / recorded[0] - 1).abs(),
                     (picked - expected).norm() / expected.norm())
      .item<double>();
}

at::Tensor logits_of(Model& model, const at::Tensor& images) {
  return model.forward({{"input", images}})["logits"];
}

nn::Slot& slot_named(const Model& model, const std::string& name) {
  for (nn::Slot* slot : nn::all_slots(model.network())) {
    if (slot->name() == name) return *slot;
  }
  throw Error("no slot is named {}", name);
}

/// What the slot is given when the model sees the images.
at::Tensor input_of(Model& model, const std::string& name, const at::Tensor& images) {
  at::Tensor seen;
  nn::Slot& slot = slot_named(model, name);
  const auto watch = slot.intercept([&](const at::Tensor& input, const at::Tensor& output) {
    seen = input;
    return output;
  });
  logits_of(model, images);
  slot.remove(watch);
  return seen;
}

auto about(double value) { return doctest::Approx(value).epsilon(0.05).scale(0); }

}  // namespace

TEST_CASE("the vision models have their twins' names, logits, losses and gradients") {
  std::ifstream twins("tests/models/vision.jsonl");
  int count = 0;
  for (std::string line; std::getline(twins, line); ++count) {
    const auto twin = nlohmann::json::parse(line);
    CAPTURE(twin["model"].dump());
    const auto model = model_from_yaml(twin["model"].dump(), {.num_classes = classes});
    std::string listing;
    for (const auto& [name, tensor] : model->save_state()) {
      listing += fmt::format("{} {}\n", name, tensor.sizes());
    }
    REQUIRE_MESSAGE(crc32_z(0, reinterpret_cast<const Bytef*>(listing.data()), listing.size()) ==
                        twin["listing_crc"].get<uint32_t>(),
                    listing);

    fill(*model);
    const at::Tensor labels = (noise(twin["labels"].get<Shape>(), 1) + 1) * classes / 2;
    const Batch batch{{"input", noise(twin["input"].get<Shape>(), 0)},
                      {"target", labels.to(at::kLong)}};
    model->network().eval();
    const Outputs outputs = model->forward(batch);
    CHECK(error_of(outputs["logits"], twin["logits"]) < 1e-5);
    at::Tensor loss = at::zeros({});
    for (const auto& term : model->loss(outputs, batch)) loss = loss + term.second;
    CHECK(loss.item<double>() == doctest::Approx(twin["loss"].get<double>()).epsilon(1e-5));
    loss.backward();
    CHECK(twin["gradients"].size() == 3);
    for (const auto& gradient : twin["gradients"].items()) {
      CAPTURE(gradient.key());
      CHECK(error_of(model->tensors().at(gradient.key()).grad(), gradient.value()) < 1e-3);
    }

    // The same seed drops the same values. BatchNorm over so few of them magnifies rounding.
    model->network().train();
    torch::manual_seed(0);
    CHECK(error_of(logits_of(*model, batch[0]), twin["training_logits"]) < 1e-3);
  }
  CHECK(count == 4);
}

TEST_CASE("a dilated resnet18 computes the strided one's features, and those between them") {
  const auto dilated = DeepLabV3::make({.backbone_arch = ResNetName::resnet18}, {.num_classes = 2});
  const auto strided = ResNet::make({.model_name = ResNetName::resnet18}, {.num_classes = 2});
  const NamedTensors weights = dilated->save_state();
  for (const auto& [name, tensor] : strided->save_state()) {
    if (!name.starts_with("fc.")) tensor.copy_(weights.at("backbone." + name));
  }
  dilated->network().eval();
  strided->network().eval();
  const at::Tensor images = noise({1, 3, 65, 70}, 0);
  const at::Tensor dense = input_of(*dilated, "aspp_modules", images);
  const at::Tensor sparse = input_of(*strided, "avgpool", images);
  CHECK(dense.sizes() == at::IntArrayRef{1, 512, 9, 9});
  const at::Tensor shared = dense.slice(2, 0, 9, 4).slice(3, 0, 9, 4);
  CHECK(((shared - sparse).norm() / sparse.norm()).item<double>() < 1e-5);
  CHECK(logits_of(*dilated, images).sizes() == at::IntArrayRef{1, 2, 65, 70});
}

TEST_CASE("vit gives a patch the embedding of its place, in an image of any size") {
  const auto model = ViTSmallPatch16::make({.depth = 1}, {.input = {1, 64, 40}, .num_classes = 2});
  const NamedTensors weights = model->save_state();
  for (const auto& item : weights) item.second.zero_();
  // The class token's is 7, and each of the 4x4 patches' is its row.
  const at::Tensor positions = weights.at("pos_embedding")[0];
  REQUIRE(positions.size(0) == 17);
  positions[0].fill_(7);
  positions.slice(0, 1).copy_(at::arange(16).floor_divide(4).unsqueeze(1));

  const auto embedded = [&](int64_t height, int64_t width) {
    return input_of(*model, "transformer", at::ones({1, 1, height, width}))[0].select(1, 0);
  };
  CHECK(embedded(61, 37).allclose(at::tensor({7, 0, 0, 1, 1, 2, 2, 3, 3}, at::kFloat), 0, 1e-5));
  CHECK(embedded(5, 5).allclose(at::tensor({7.0F, 1.5F}), 0, 1e-5));
}

TEST_CASE("the vision models start at their twins' variances") {
  torch::manual_seed(0);
  const DataShape data{.num_classes = 100};
  const auto deviation = [](const auto& model, const char* name) {
    return model->save_state().at(name).std().template item<double>();
  };
  const auto efficient = EfficientNetB0::make({}, data);
  CHECK(deviation(efficient, "blocks.12.conv_depthwise.weight") == about(std::sqrt(2.0 / 25)));
  CHECK(deviation(efficient, "conv_head.weight") == about(std::sqrt(2.0 / 1280)));
  CHECK(deviation(efficient, "classifier.weight") == about(0.1 / std::sqrt(3)));
  CHECK(deviation(efficient, "blocks.3.se.conv_expand.bias") == 0);

  DeepLabV3Hparams hparams{.backbone_arch = ResNetName::resnet18};
  const auto deeplab = DeepLabV3::make(hparams, data);
  CHECK(deviation(deeplab, "backbone.conv1.weight") == about(std::sqrt(2.0 / (64 * 49))));
  CHECK(deviation(deeplab, "classifier.bottleneck.conv.weight") ==
        about(std::sqrt(2.0 / (128 * 9))));
  hparams.initializers = {Initializer::kaiming_normal};
  CHECK(deviation(DeepLabV3::make(hparams, data), "backbone.conv1.weight") ==
        about(std::sqrt(2.0 / (3 * 49))));
}

TEST_CASE("a vision model that does not suit the dataset says why") {
  const DataShape gray{.input = {1, 32, 32}, .num_classes = 3};
  CHECK_FAILS(ConfigError, "channels is 3, but the dataset's images have 1",
              ViTSmallPatch16::make({.channels = 3}, gray));
  CHECK_FAILS(ConfigError, "multiple of 16", ViTSmallPatch16::make({.image_size = 100}, gray));
  CHECK_FAILS(ConfigError, "needs images", EfficientNetB0::make({}, {.input = {5}}));
  CHECK_FAILS(ConfigError, "for regression", DeepLabV3::make({}, {.num_targets = 1}));
  CHECK_FAILS(ConfigError, "num_classes is 2", DeepLabV3::make({.num_classes = 2}, gray));
}

}  // namespace composer::test::vision_test
