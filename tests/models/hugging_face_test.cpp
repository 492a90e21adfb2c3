#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/algorithms/alibi.h>
#include <composer/algorithms/gated_linear_units.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/hparams/load.h>
#include <composer/models/hugging_face.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/sequence/language_model.h>
#include <composer/tokenizers/load.h>

#include <tests/models/from_yaml.h>
#include <tests/models/tiny_transformers.h>
#include <tests/support/loopback_server.h>
#include <tests/support/training.h>
#include <tests/tokenizers/hub_sandbox.h>

#include <tests/support/test.h>

namespace composer::test::hugging_face_test {

using doctest::Contains;

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int64_t most_bytes = 1 << 20;
const std::string small = "hidden_size: 8, num_attention_heads: 2, num_hidden_layers: 1";

Json config_in(const fs::path& folder) {
  return Json::parse(detail::read_file(folder / "config.json", most_bytes));
}

/// A tiny model, to be changed and saved again.
struct Copy : TemporaryFolder {
  explicit Copy(std::string model_type)
      : family(std::move(model_type)),
        config(config_in(tiny_models / family)),
        weights(read_safetensors(tiny_models / family / "model.safetensors")) {}

  std::shared_ptr<Model> load() const {
    write("config.json", config.dump());
    if (!weights.empty()) write_safetensors(path() / "model.safetensors", weights);
    return pretrained(family, path());
  }
  bool gives_recorded_logits() const {
    return is_recorded(shown_logits(*load(), family), family + "/logits");
  }
  void rename(const std::string& from, const std::string& to) {
    weights[to] = weights.at(from);
    weights.erase(from);
  }

  std::string family;
  Json config;
  NamedTensors weights;
};

std::shared_ptr<Model> configured(const std::string& model, const std::string& config,
                                  const DataShape& data = {}) {
  return model_from_yaml(fmt::format("{{{}: {{model_config: {{{}}}}}}}", model, config), data);
}

std::string notes_of(const Model& model) {
  return fmt::to_string(fmt::join(detail::pretrained_notes(model), "\n"));
}

/// Trains one batch of text in `folder`, and leaves a checkpoint in its `saved`.
std::shared_ptr<Model> train_in(const TemporaryFolder& folder, const std::string& more) {
  const fs::path text = folder.write("text.txt", std::string(64, 'a'));
  const std::string yaml = fmt::format(
      "train_dataset: {{lm: {{datadir: {0}, split: train, tokenizer_name: bytes,\n"
      "                     max_seq_length: 8, cache_dir: {1}/cache}}}}\n"
      "max_duration: 1ba\ntrain_batch_size: 2\nprogress_bar: false\nlog_to_console: false\n"
      "output_dir: {1}/runs\nsave_folder: {1}/saved\n{2}",
      text.string(), folder.path().string(), more);
  Trainer trainer(assemble(load<RunHparams>(builtin_registry(), {.text = yaml}).hparams));
  trainer.fit();
  return trainer.state().model;
}

}  // namespace

TEST_CASE("model_config refuses by name what is unknown, unfit or not implemented") {
  const auto check = [](const char* model, const char* config, const char* message) {
    CAPTURE(config);
    CHECK_FAILS(ConfigError, message, configured(model, config));
  };
  check("gpt2", "n_layers: 2", "n_layer'");
  check("gpt2", "add_cross_attention: true", "add_cross_attention");
  check("gpt2", "tie_word_embeddings: false", "tie_word_embeddings");
  check("gpt2", "model_type: bert", "model_type");
  check("gpt2", "activation_function: mish", "no activation of ours");
  check("gpt2", "n_layer: 1.5", "a whole number");
  check("gpt2", "attn_pdrop: 1", "below 1");
  check("gpt2", "n_embd: 24, hidden_size: 24", "keep one");
  check("gpt2", "n_embd: 10", "12 heads");
  check("bert", "position_embedding_type: relative_key", "position_embedding_type");
  check("gpt2", "do_sample: true", "decoder decides this");
  check("bert", "dtype: bfloat16", "precision decides this");
  check("bert", "is_decoder: true", "is_decoder");
  check("bert_classification", "problem_type: multi_label_classification", "problem_type");
  check("bert_classification", "num_labels: 3, id2label: {0: a, 1: b}", "both 3 and 2");
  CHECK_FAILS(ConfigError, "needs pretrained_model_name",
              model_from_yaml("{gpt2: {use_pretrained: true}}", {}));
}

TEST_CASE("keys that the run overrules may have their defaults, or be a named model's") {
  const TemporaryFolder folder;
  Copy named("gpt2");
  named.config.update({{"do_sample", true}, {"top_k", 5}, {"torch_dtype", "float16"}});
  save_pretrained(*named.load(), folder / "named");
  save_pretrained(*configured("gpt2", small + ", top_k: 50, top_p: 1.0, torch_dtype: null"),
                  folder / "own");
  for (const char* saved : {"named", "own"}) {
    CHECK(!config_in(folder / saved).contains("top_k"));
    CHECK(!config_in(folder / saved).contains("torch_dtype"));
  }
}

TEST_CASE("weights that cannot fit in memory are refused before any is made") {
  for (const char* model : {"gpt2", "bert", "bert_classification"}) {
    CHECK_FAILS(OutOfMemoryError, "choose a smaller model",
                configured(model, "num_hidden_layers: 2000000000"));
  }
}

TEST_CASE("a new model starts as in transformers, with the vocabulary and labels of its data") {
  const DataShape data{.num_classes = 3, .tokenizer = load_tokenizer("bytes")};
  const auto gpt2 = configured("gpt2", "n_embd: 64, n_head: 2, n_layer: 8, n_positions: 4", data);
  const auto bert = configured("bert_classification", small + ", initializer_range: 0.5", data);
  const auto deviation = [](const Model& model, const char* name) {
    return doctest::Approx(model.save_state().at(name).std().item<double>()).scale(0).epsilon(0.1);
  };
  CHECK(gpt2->vocab_size() == 260);
  CHECK(!gpt2->is_pretrained());
  CHECK(deviation(*gpt2, "transformer.wte.weight") == 0.02);
  // Over the root of the number of branches.
  CHECK(deviation(*gpt2, "transformer.h.0.mlp.c_proj.weight") == 0.005);
  CHECK(deviation(*bert, "bert.embeddings.word_embeddings.weight") == 0.5);
  CHECK(deviation(*bert, "bert.encoder.layer.0.output.dense.weight") == 0.5);
  CHECK(bert->save_state().at("classifier.bias").equal(at::zeros({3})));
  CHECK_FAILS(ConfigError, "the dataset has 3",
              configured("bert_classification", small + ", num_labels: 2", data));
  CHECK_FAILS(ConfigError, "for regression",
              configured("bert_classification", small + ", num_labels: 2", {.num_targets = 1}));
}

TEST_CASE("a model is pretrained only with all its weights, and names those that it lacks") {
  CHECK(pretrained("gpt2", tiny_models / "gpt2")->is_pretrained());
  const auto classifier = pretrained("bert_classification", tiny_models / "bert");
  CHECK(!classifier->is_pretrained());
  CHECK(notes_of(*classifier) == Contains("classifier.weight"));
  CHECK(notes_of(*classifier) == Contains("no place for cls.predictions"));

  const auto fresh = model_from_yaml(
      fmt::format("{{gpt2: {{pretrained_model_name: {}/gpt2}}}}", tiny_models.string()), {});
  CHECK(!fresh->is_pretrained());
  CHECK(fresh->vocab_size() == 13);
  CHECK(!fresh->save_state().at("transformer.ln_f.bias").any().item<bool>());
}

TEST_CASE("weights load under older names, with their ties and constants, and from shards") {
  Copy bert("bert");
  bert.rename("bert.embeddings.LayerNorm.weight", "bert.embeddings.LayerNorm.gamma");
  bert.rename("bert.embeddings.LayerNorm.bias", "bert.embeddings.LayerNorm.beta");
  bert.rename("cls.predictions.bias", "cls.predictions.decoder.bias");
  CHECK(bert.gives_recorded_logits());

  Copy gpt2("gpt2");
  gpt2.weights["lm_head.weight"] = gpt2.weights.at("wte.weight").clone();
  gpt2.weights["h.0.attn.bias"] = at::ones({1, 1, 14, 14});
  CHECK(gpt2.gives_recorded_logits());
  CHECK(notes_of(*gpt2.load()).empty());

  fs::remove(gpt2 / "model.safetensors");
  Json index;
  for (const auto& [name, tensor] : std::exchange(gpt2.weights, {})) {
    index["weight_map"][name] = name + ".safetensors";
    write_safetensors(gpt2 / (name + ".safetensors"), {{name, tensor}});
  }
  gpt2.write("model.safetensors.index.json", index.dump());
  CHECK(gpt2.gives_recorded_logits());
  fs::remove(gpt2 / "wpe.weight.safetensors");
  CHECK_FAILS(DataError, "wpe.weight.safetensors", gpt2.load());
}

TEST_CASE("a folder that does not fit is refused with the reason") {
  const auto check = [](const char* message, const std::function<void(Copy&)>& spoil) {
    Copy copy("gpt2");
    spoil(copy);
    CHECK_FAILS(DataError, message, copy.load());
  };
  check("has no model.safetensors", [](Copy& c) { c.weights.clear(); });
  check("lacks transformer.ln_f.bias", [](Copy& c) { c.weights.erase("ln_f.bias"); });
  check("other shapes for transformer.wpe.weight", [](Copy& c) { c.config["n_positions"] = 99; });
  check("only tied", [](Copy& c) { c.weights["lm_head.weight"] = -c.weights["wte.weight"]; });
  check("quantized", [](Copy& c) { c.weights["ln_f.bias"] = at::zeros({12}, at::kChar); });
  check("the model_type \"t5\"", [](Copy& c) { c.config["model_type"] = "t5"; });
  check("add_cross_attention", [](Copy& c) { c.config["add_cross_attention"] = true; });
  check("no JSON object", [](Copy& c) { c.config = Json::array(); });

  Copy copy("gpt2");
  copy.config["trained_by"] = "someone";
  CHECK(notes_of(*copy.load()) == Contains("trained_by"));
  copy.write("config.json", "\xEF\xBB\xBF" + copy.config.dump() + "\r\n");
  CHECK(pretrained("gpt2", copy.path())->vocab_size() == 13);
  copy.write("config.json", "{\n\"n_layer\": 2,\n}");
  CHECK_FAILS(DataError, "at line 3", pretrained("gpt2", copy.path()));
  copy.write("config.json", std::string(100'000, '['));
  CHECK_FAILS(DataError, "nested too deeply", pretrained("gpt2", copy.path()));
}

TEST_CASE("a model of the hub is downloaded once") {
  LoopbackServer::Responses files;
  for (const std::string file : {"config.json", "model.safetensors"}) {
    files["/owner/tiny/resolve/main/" + file] =
        LoopbackServer::ok(detail::read_file(tiny_models / "gpt2" / file, most_bytes));
  }
  const LoopbackServer hub(files);
  const HubSandbox sandbox(hub);

  for (int round = 0; round < 2; ++round) {
    CHECK(is_recorded(shown_logits(*pretrained("gpt2", "owner/tiny"), "gpt2"), "gpt2/logits"));
    CHECK(hub.requests() == 2);
  }
  CHECK_FAILS(DataError, "owner/other", pretrained("gpt2", "owner/other"));
}

TEST_CASE("a saved folder gives the same model again, with its labels") {
  const TemporaryFolder folder;
  const auto model = pretrained("bert_classification", tiny_models / "bert",
                                "model_config: {id2label: {0: bad, 1: fair, 2: good}}");
  save_pretrained(*model, folder / "saved");
  const Json config = config_in(folder / "saved");
  CHECK(config["architectures"] == Json::array({"BertForSequenceClassification"}));
  CHECK(config["label2id"]["good"] == 2);

  const auto again = pretrained("bert_classification", folder / "saved");
  CHECK(again->is_pretrained());
  CHECK(shown_logits(*again, "classes").equal(shown_logits(*model, "classes")));
  CHECK(!pretrained("bert_classification", folder / "saved", "num_labels: 2")->is_pretrained());
  CHECK_FAILS(DataError, "is no empty folder", save_pretrained(*model, folder / "saved"));

  apply_gated_linear_units(model->network());
  CHECK_FAILS(ConfigError, "after surgery", save_pretrained(*model, folder / "gated"));
  apply_alibi(again->network());
  CHECK_FAILS(ConfigError, "alibi", save_pretrained(*again, folder / "alibi"));
}

TEST_CASE("a checkpoint is exported with the vocabulary and tokenizer of its data") {
  const TemporaryFolder folder;
  const auto trained = train_in(folder, "model: {gpt2: {model_config: {" + small + "}}}");
  export_pretrained(folder / "saved", folder / "exported");
  const auto again = pretrained("gpt2", folder / "exported");
  CHECK(weights_of(*again).equal(weights_of(*trained)));
  CHECK(dynamic_cast<LanguageModel&>(*again).tokenizer()->fingerprint() == "bytes");
  CHECK(config_in(folder / "exported")["eos_token_id"] == 2);
}

TEST_CASE("bytes are exported as a tokenizer.json with their ids, which frames only BERT's texts") {
  const TemporaryFolder folder;
  const auto bytes = load_tokenizer("bytes");
  const auto exported = [&](const std::string& model) {
    save_pretrained(*configured(model, small, {.tokenizer = bytes}), folder / model);
    CHECK(load_tokenizer(folder / model)->fingerprint() == "bytes");
    // Laid out anew, it is read like any other.
    const Json document =
        Json::parse(detail::read_file(folder / model / "tokenizer.json", most_bytes));
    folder.write(model + "/tokenizer.json", document.dump(2));
    return load_tokenizer(folder / model);
  };
  const auto gpt2 = exported("gpt2");
  const auto bert = exported("bert");
  CHECK(bert->fingerprint() != "bytes");
  const std::string text = " <s>Gr\u00f6\u00dfe\t\u00ad\u6771\u4eac\r\n\U0001F600\x7f";
  const std::vector<int64_t> ids = bytes->encode(text);
  CHECK(gpt2->encode(text) == ids);
  CHECK(gpt2->decode(bytes->frame(ids).ids) == text);
  CHECK(gpt2->frame(ids).ids == ids);
  CHECK(bert->frame(ids, ids).ids == bytes->frame(ids, ids).ids);
  CHECK(bert->frame(ids, ids).type_ids == bytes->frame(ids, ids).type_ids);
  CHECK(bert->special_ids().mask == bytes->special_ids().mask);
}

TEST_CASE("a checkpoint that transformers could not run is not exported") {
  const TemporaryFolder folder;
  train_in(folder, "algorithms: {alibi: {max_sequence_length: 8}}\nmodel: {gpt2: {model_config: {" +
                       small + "}}}");
  CHECK_FAILS(ConfigError, "trained with alibi", export_pretrained(folder / "saved", folder / "a"));
  CHECK_FAILS(ConfigError, "NAME.safetensors",
              export_pretrained(tiny_models / "gpt2/model.safetensors", folder / "a"));
  CHECK(!fs::exists(folder / "a"));
}

}  // namespace composer::test::hugging_face_test
