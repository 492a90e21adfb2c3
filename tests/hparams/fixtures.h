// A small imitation of a run's hparams, with three kinds of plugin.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/plugin.h>
#include <composer/hparams/registry.h>

namespace composer::test {

enum class Precision : uint8_t { fp32, amp_fp16, amp_bf16 };

constexpr auto enum_names(Precision /*tag*/) {
  return std::to_array<EnumName<Precision>>({{"fp32", Precision::fp32},
                                             {"amp_fp16", Precision::amp_fp16},
                                             {"amp", Precision::amp_fp16},
                                             {"amp_bf16", Precision::amp_bf16}});
}

struct Method {
  static constexpr std::string_view kind = "algorithm";
  using Context = NoContext;
  virtual ~Method() = default;
  virtual std::string_view name() const = 0;
};

struct MixHparams {
  double alpha = 0.2;
  bool interpolate = false;

  void describe(Schema& s) {
    s.field("alpha", alpha, "Strength of the mixing").at_least(0);
    s.field("interpolate", interpolate, "Mix the losses | not the targets");
  }
};

struct Mix : Plugin<Mix, Method, MixHparams> {
  static constexpr PluginInfo info{"mixup", "Mixes samples"};
  using Plugin::Plugin;
};

struct Blur : Plugin<Blur, Method, NoHparams> {
  static constexpr PluginInfo info{"blurpool", "Blurs before pooling"};
  using Plugin::Plugin;
};

struct ChainHparams {
  std::vector<Choice<Method>> steps;

  void describe(Schema& s) { s.field("steps", steps, "What to apply, in order"); }
};

struct Chain : Plugin<Chain, Method, ChainHparams> {
  static constexpr PluginInfo info{"chain", "Applies other algorithms"};
  using Plugin::Plugin;
};

struct Stepper {
  static constexpr std::string_view kind = "optimizer";
  struct Context {
    int parameters = 0;
  };
  virtual ~Stepper() = default;
  virtual std::string_view name() const = 0;
};

struct SgdHparams {
  double lr = 0;
  double momentum = 0;
  bool nesterov = false;

  void describe(Schema& s) {
    s.field("lr", lr, "Learning rate").required().above(0);
    s.field("momentum", momentum, "Momentum").at_least(0).below(1);
    s.field("nesterov", nesterov, "Look ahead");
    s.check(!nesterov || momentum > 0, "nesterov", "needs momentum; set it above 0");
  }
};

struct Sgd : Plugin<Sgd, Stepper, SgdHparams> {
  static constexpr PluginInfo info{"sgd", "Gradient descent"};
  Sgd(const SgdHparams& given, const Context& context)
      : Plugin(given), parameters(context.parameters) {}
  int parameters;
};

struct AdamHparams {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};

  void describe(Schema& s) {
    s.field("lr", lr, "Learning rate").above(0);
    s.field("betas", betas, "Decay of the moments").at_least(0).below(1);
  }
};

struct Adam : Plugin<Adam, Stepper, AdamHparams> {
  static constexpr PluginInfo info{"adam", "Adaptive moments"};
  using Plugin::Plugin;
};

struct Data {
  static constexpr std::string_view kind = "dataset";
  using Context = NoContext;
  bool shuffled = false;
};

struct SyntheticMixin {
  bool use_synthetic = false;
  int unique = 100;

  void describe(Schema& s) {
    s.field("use_synthetic", use_synthetic, "Make the data up");
    s.field("unique", unique, "Samples in the pool").at_least(1).ignored_unless(use_synthetic);
  }
};

struct DigitsHparams {
  std::optional<std::filesystem::path> datadir;
  bool shuffle = true;
  bool use_ffcv = false;
  SyntheticMixin synthetic;

  void describe(Schema& s) {
    s.field("datadir", datadir, "Where the files are");
    s.field("shuffle", shuffle, "Shuffle each epoch");
    s.field("use_ffcv", use_ffcv, "Use FFCV").no_effect("the loader is native");
    s.mixin(synthetic);
  }
};

struct Digits : Factory<Digits, Data, DigitsHparams> {
  static constexpr PluginInfo info{"mnist", "Digits"};
  static std::shared_ptr<Data> build(const DigitsHparams& hparams, const NoContext& /*context*/) {
    return std::make_shared<Data>(Data{.shuffled = hparams.shuffle});
  }
};

struct Loader {
  int num_workers = 8;
  double timeout = 0;

  void describe(Schema& s) {
    s.field("num_workers", num_workers, "Threads").at_least(0);
    s.field("timeout", timeout, "Seconds to wait");
  }
};

struct Evaluator {
  std::string label;
  Choice<Data> eval_dataset;
  std::optional<Time> eval_interval;

  void describe(Schema& s) {
    s.field("label", label, "Name in the logs").required();
    s.field("eval_dataset", eval_dataset, "The data").required();
    s.field("eval_interval", eval_interval, "How often").bare_unit(TimeUnit::epoch);
  }
};

struct Run {
  std::optional<std::string> run_name;
  std::string filename = "ep{epoch}";
  std::optional<int64_t> seed;
  int batch_size = 32;
  bool deterministic = false;
  Precision precision = Precision::fp32;
  Time max_duration = 1_ep;
  Time warmup = 0_ba;
  CountOrAuto grad_accum;
  std::optional<ByteSize> memory_limit;
  std::vector<std::string> tags;
  std::vector<int64_t> milestones;
  std::optional<FreeMap> extra;
  Loader dataloader;
  std::optional<Loader> eval_loader;
  Choice<Data> train_dataset;
  Choice<Data> val_dataset;
  Choice<Stepper> optimizers = Sgd::with({.lr = 0.1});
  std::vector<Choice<Method>> algorithms;
  std::vector<Evaluator> evaluators;

  void describe(Schema& s) {
    s.field("run_name", run_name, "Name of the run");
    s.field("filename", filename, "Name of a checkpoint");
    s.field("seed", seed, "Seed");
    s.field("batch_size", batch_size, "Samples in a batch").at_least(1);
    s.field("deterministic", deterministic, "Repeatable kernels only");
    s.field("precision", precision, "Number format");
    s.field("max_duration", max_duration, "Length of the run").bare_unit(TimeUnit::epoch).above(0);
    s.field("warmup", warmup, "Length of the warmup");
    s.field("grad_accum", grad_accum, "Microbatches in a batch").at_least(1);
    s.field("memory_limit", memory_limit, "Most memory to use");
    s.field("tags", tags, "Words to find the run by");
    s.field("milestones", milestones, "Batches at which to decay").at_least(0);
    s.field("extra", extra, "Anything else");
    s.field("dataloader", dataloader, "How to load");
    s.field("eval_loader", eval_loader, "How to load for evaluation");
    s.field("train_dataset", train_dataset, "Data to train on");
    s.field("val_dataset", val_dataset, "Data to evaluate on");
    s.field("optimizers", optimizers, "The optimizer");
    s.field("algorithms", algorithms, "Methods to apply");
    s.field("evaluators", evaluators, "Further evaluations").keyed_by("label");
    s.unsupported("deepspeed_config", "there is no DeepSpeed; use sharding");
    s.check(!val_dataset || evaluators.empty(), "evaluators", "excludes val_dataset; drop one");
    s.check("grad_accum", [&] {
      if (batch_size % grad_accum.count != 0) {
        throw ConfigError("{} does not divide {}", grad_accum.count, batch_size);
      }
    });
  }
};

inline Registry registry() {
  Registry all;
  all.add<Mix>();
  all.add<Blur>();
  all.add<Chain>();
  all.add<Sgd>();
  all.add<Adam>();
  all.add<Digits>();
  all.add_unsupported("algorithm", "fused_layernorm", "layer norms are always fused; remove it");
  return all;
}

}  // namespace composer::test
