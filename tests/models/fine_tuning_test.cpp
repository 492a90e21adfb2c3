#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <torch/nn.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/hparams/load.h>
#include <composer/models/detail/torchvision_weights.h>
#include <composer/models/registry.h>
#include <composer/models/resnet.h>

#include <tests/models/from_yaml.h>
#include <tests/support/loopback_server.h>
#include <tests/support/scoped_variable.h>
#include <tests/tokenizers/hub_sandbox.h>

#include <tests/support/test.h>

namespace composer::test::fine_tuning_test {
namespace {

namespace fs = std::filesystem;
using Responses = LoopbackServer::Responses;

const DataShape photos{.input = {3, 32, 32}, .num_classes = 4};
const std::string hub_files = "/owner/net.a1/resolve/main/";

/// The server stands in for torchvision's host too.
struct Sandbox : HubSandbox {
  explicit Sandbox(const LoopbackServer& server) : HubSandbox(server) {
    set("TORCHVISION_ENDPOINT", server.url());
    set("TORCH_HOME", "");
  }
};

/// A resnet18 of four classes, in which each tensor repeats a number of its own. Bytes keep the
/// file small.
struct Trained {
  Trained() {
    const auto model = ResNet::make({.model_name = ResNetName::resnet18}, photos);
    for (const auto& [name, tensor] : model->save_state()) {
      // As in torchvision's older files.
      if (name.ends_with("num_batches_tracked")) continue;
      const auto number = static_cast<int64_t>(tensors.size()) + 2;
      tensors[name] = at::full(tensor.sizes(), number, at::kByte);
    }
    write_safetensors(file, tensors);
  }

  /// The names of the tensors that the model does not have from here.
  std::string not_in(const Model& model, const std::string& prefix = "") const {
    const NamedTensors live = model.save_state();
    std::string names;
    for (const auto& [name, tensor] : tensors) {
      const auto found = live.find(prefix + name);
      const auto number = tensor.max().item<float>();
      if (found == live.end() || !found->second.eq(number).all().item<bool>()) names += name + " ";
    }
    return names;
  }

  std::string bytes() const { return detail::read_file(file, 1 << 26); }

  TemporaryFolder folder;
  fs::path file = folder / "model.safetensors";
  NamedTensors tensors;
};

const Trained& trained() {
  static const Trained weights;
  return weights;
}

std::shared_ptr<Model> resnet(const std::string& keys, const DataShape& data = photos) {
  return model_from_yaml("{resnet: {" + keys + "}}", data);
}

std::string from(const fs::path& path) { return "weights: " + path.string(); }

void validate(const std::string& model) {
  Registry registry;
  register_models(registry);
  load<ModelFile>(registry, {.text = "model: " + model});
}

void copy_weights_to(const fs::path& file) {
  fs::create_directories(file.parent_path());
  fs::create_symlink(trained().file, file);
}

std::string status(std::string_view line) {
  return fmt::format("HTTP/1.1 {}\r\nContent-Length: 0\r\n\r\n", line);
}

}  // namespace

TEST_CASE("weights load from a file, a folder or a checkpoint, and say their own depth") {
  CHECK(trained().not_in(*resnet(from(trained().file))) == "");
  CHECK(trained().not_in(*resnet(from(trained().folder.path()))) == "");

  const TemporaryFolder folder;
  NamedTensors state;
  for (const auto& [name, tensor] : trained().tensors) state["model/module." + name] = tensor;
  detail::write_checkpoint(folder / "plain", {}, state);
  CHECK(trained().not_in(*resnet(from(folder / "plain"))) == "");
  detail::write_checkpoint(folder / "changed", {.surgery = {{"blurpool", "{}"}}},
                           {{"model/fc.bias", at::ones({1})}});
  CHECK_FAILS(DataError, "load it with load_path", resnet(from(folder / "changed")));
}

TEST_CASE("a new head replaces the old, and initializers touch only what is not loaded") {
  const std::string keys =
      from(trained().file) + ", initializers: [kaiming_normal, bn_ones, linear_log_constant_bias]";
  CHECK(trained().not_in(*resnet(keys)) == "");
  CHECK(trained().not_in(*resnet(keys + ", new_head: true")) == "fc.bias fc.weight ");
  const auto wider = resnet(keys + ", num_classes: 9");
  CHECK(trained().not_in(*wider) == "fc.bias fc.weight ");
  CHECK(wider->save_state().at("fc.bias").allclose(-at::full({9}, 9.0).log()));

  const auto deeplab =
      model_from_yaml(fmt::format("{{deeplabv3: {{backbone_arch: resnet18, backbone_weights: {}, "
                                  "initializers: [kaiming_normal, bn_uniform]}}}}",
                                  trained().file.string()),
                      photos);
  CHECK(trained().not_in(*deeplab, "backbone.") == "fc.bias fc.weight ");
  CHECK(deeplab->save_state().at("classifier.bottleneck.bn.weight").lt(1).all().item<bool>());
}

TEST_CASE("weights that do not fit are an error") {
  CHECK_FAILS(DataError, "does not fit a resnet34: it lacks layer1.2.bn1.bias",
              resnet(from(trained().file) + ", model_name: resnet34"));
  CHECK_FAILS(DataError, "images of 3 channels, but the dataset's have 1",
              resnet(from(trained().file), {.input = {1, 28, 28}, .num_classes = 4}));

  const TemporaryFolder folder;
  NamedTensors altered = trained().tensors;
  altered["bn1.bias"] = altered["layer1.0.se.weight"] = at::ones({2});
  write_safetensors(folder / "altered", altered);
  CHECK_FAILS(DataError,
              "other shapes for bn1.bias ([2], not [64]); it also has layer1.0.se.weight",
              resnet(from(folder / "altered")));
  write_safetensors(folder / "other", {{"weight", at::ones({2})}});
  CHECK_FAILS(DataError, "holds no ResNet", resnet(from(folder / "other")));

  copy_weights_to(folder / "variant/model.safetensors");
  folder.write("variant/config.json", R"({"architecture": "resnetblur18"})");
  CHECK_FAILS(DataError, "holds a resnetblur18, but the model is a resnet18",
              resnet(from(folder / "variant")));
}

TEST_CASE("the keys for weights are checked without a download") {
  const LoopbackServer server(Responses{});
  const Sandbox sandbox(server);
  CHECK_NOTHROW(validate("{resnet: {weights: owner/net.a1}}"));
  CHECK_NOTHROW(validate("{deeplabv3: {backbone_weights: ResNet101_Weights.IMAGENET1K_V2}}"));
  CHECK_FAILS(ConfigError, "no IMAGENET1K_V2 for resnet18; use IMAGENET1K_V1 or DEFAULT",
              validate("{resnet: {model_name: resnet18, weights: IMAGENET1K_V2}}"));
  CHECK_FAILS(ConfigError, "no ResNet50_Weights.DEFAULT for resnet101",
              validate("{deeplabv3: {backbone_weights: ResNet50_Weights.DEFAULT}}"));
  CHECK_FAILS(ConfigError, "no weights for a resnext50_2x64d",
              validate("{resnet: {model_name: resnet50, groups: 2, pretrained: true}}"));
  CHECK_FAILS(ConfigError, "is required", validate("{resnet: {pretrained: true}}"));
  CHECK_FAILS(ConfigError, "is required", validate("resnet"));
  CHECK_FAILS(ConfigError, "keep one",
              resnet("model_name: resnet18, pretrained: true, weights: a"));
  CHECK_FAILS(ConfigError, "no trained head", resnet("model_name: resnet18, new_head: true"));
  CHECK_FAILS(DataError, "no such file", resnet("weights: folder/mistyped.pth"));
  CHECK(server.requests() == 0);
}

TEST_CASE("a model on the hub is downloaded once, and only the hub sees the token") {
  std::string hub_head;
  std::string storage_head;
  {
    const auto storage = LoopbackServer::with([&](const LoopbackServer::Request& request) {
      storage_head = request.head;
      return LoopbackServer::ok(trained().bytes());
    });
    const auto hub = LoopbackServer::with([&](const LoopbackServer::Request& request) {
      hub_head = request.head;
      if (request.path == hub_files + "config.json") {
        return LoopbackServer::ok(R"({"architecture": "resnet18"})");
      }
      return status(request.path == hub_files + "model.safetensors"
                        ? fmt::format("302 Found\r\nLocation: {}/blob", storage.url())
                        : "404 Not Found");
    });
    const Sandbox sandbox(hub);
    const ScopedVariable token("HF_TOKEN", "made-up\n");
    CHECK(trained().not_in(*resnet("weights: owner/net.a1")) == "");
    CHECK_FAILS(DataError, "owner/net.a1 holds a resnet18, but the model is a resnet34",
                resnet("weights: owner/net.a1, model_name: resnet34"));
    CHECK(hub.requests() == 2);

    sandbox.folder.write("composer/hub/owner/net.a1/model.safetensors", "damaged");
    CHECK_FAILS(DataError, "delete that file", resnet("weights: owner/net.a1"));
  }
  CHECK(hub_head.find("Authorization: Bearer made-up\r\n") != std::string::npos);
  CHECK(storage_head.starts_with("GET /blob"));
  CHECK(storage_head.find("made-up") == std::string::npos);
}

TEST_CASE("Hugging Face's own cache is used, also offline") {
  const LoopbackServer server(Responses{});
  const Sandbox sandbox(server);
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  CHECK_FAILS(DataError, "HF_HUB_OFFLINE", resnet("weights: owner/net.a1"));
  sandbox.folder.write("home/hub/models--owner--net.a1/refs/main", "0a1b");
  copy_weights_to(sandbox.folder /
                  "home/hub/models--owner--net.a1/snapshots/0a1b/model.safetensors");
  {
    const ScopedVariable home("HF_HOME", sandbox.folder / "home");
    CHECK(trained().not_in(*resnet("weights: owner/net.a1")) == "");
  }
  const ScopedVariable cache("HF_HUB_CACHE", sandbox.folder / "home/hub");
  fs::create_symlink("models--owner--net.a1",
                     sandbox.folder / "home/hub/models--timm--resnetaa18.a1");
  CHECK_FAILS(DataError, "holds a resnetaa18", resnet("weights: timm/resnetaa18.a1"));
  CHECK(trained().not_in(*resnet("weights: owner/net.a1")) == "");
  CHECK(server.requests() == 0);
}

TEST_CASE("a download from the hub that fails says why, and leaves nothing in the cache") {
  const auto weights_of = [](std::string_view name) {
    return fmt::format("/owner/{}/resolve/main/model.safetensors", name);
  };
  const LoopbackServer server(Responses{
      {weights_of("private"), status("401 Unauthorized")},
      {weights_of("cut"), "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort"},
      {weights_of("huge"), "HTTP/1.1 200 OK\r\nContent-Length: 5000000000000000\r\n\r\nstart"},
      {weights_of("login"), "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html>"}});
  const Sandbox sandbox(server);
  CHECK_FAILS(DataError, "check the name", resnet("weights: owner/mistyped"));
  CHECK_FAILS(DataError, "HF_TOKEN", resnet("weights: owner/private"));
  CHECK_FAILS(DataError, "give --model.resnet.weights none", resnet("weights: owner/cut"));
  CHECK_FAILS(DataError, "no room", resnet("weights: owner/huge"));
  CHECK_FAILS(DataError, "a web page", resnet("weights: owner/login"));
  CHECK(fs::is_empty(sandbox.folder.path()));
}

TEST_CASE("torchvision's named weights come from its cache") {
  const LoopbackServer server(Responses{});
  const Sandbox sandbox(server);
  copy_weights_to(sandbox.folder / "torch/hub/checkpoints/resnet18-f37072fd.pth");
  CHECK(trained().not_in(*resnet("model_name: resnet18, pretrained: true")) == "");
  const ScopedVariable no_cache("XDG_CACHE_HOME", sandbox.folder / "empty");
  const ScopedVariable home("TORCH_HOME", sandbox.folder / "torch");
  CHECK(trained().not_in(*resnet("model_name: resnet18, weights: IMAGENET1K_V1")) == "");
  CHECK(server.requests() == 0);
}

TEST_CASE("a download of torchvision's is kept only if its hash is the one in its name") {
  // The SHA-256 of "abc" is the first example of FIPS 180.
  const LoopbackServer server(Responses{{"/net-ba7816bf.pth", LoopbackServer::ok("abc")},
                                        {"/resnet50-11ad3fa6.pth", LoopbackServer::ok("abc")}});
  const Sandbox sandbox(server);
  CHECK_FAILS(DataError, "SHA-256 does not start with 11ad3fa6",
              resnet("model_name: resnet50, weights: DEFAULT"));
  const std::string deeplab = "{deeplabv3: {backbone_weights: IMAGENET1K_V2}}";
  CHECK_FAILS(DataError,
              "checkpoints/resnet101-cd907fc2.pth; to do without trained weights, give "
              "--model.deeplabv3.backbone_weights none",
              model_from_yaml(deeplab, photos));
  CHECK(fs::is_empty(sandbox.folder.path()));

  const fs::path file = detail::torchvision_file("net-ba7816bf.pth");
  CHECK(file == sandbox.folder / "torch/hub/checkpoints/net-ba7816bf.pth");
  CHECK(detail::read_file(file, 10) == "abc");
}

}  // namespace composer::test::fine_tuning_test
