#include <limits>
#include <string_view>
#include <vector>

#include <composer/hparams/plugin.h>

#include <tests/hparams/fixtures.h>

#include <tests/support/test.h>

namespace composer::test::plugin_test {
namespace {

TEST_CASE("make validates and builds, with the context if the plugin takes it") {
  CHECK(Mix::make({.alpha = 0.4})->hparams().alpha == 0.4);
  CHECK(Blur::make()->name() == "blurpool");
  CHECK(Sgd::make({.lr = 1}, {.parameters = 7})->parameters == 7);
  CHECK_FALSE(Digits::make({.shuffle = false})->shuffled);
  CHECK_FAILS(ConfigError, "mixup.alpha: -1.0 is out of range; it must be at least 0",
              Mix::make({.alpha = -1}));
  CHECK_FAILS(ConfigError, "mixup.alpha", Mix(MixHparams{.alpha = -1}));
}

TEST_CASE("a choice is validated when it is built, and copies are deep") {
  const Choice<Method> original = Mix::with({.alpha = 0.4});
  Choice<Method> copy = original;
  copy.find<MixHparams>()->alpha = -1;
  CHECK(original.find<MixHparams>()->alpha == 0.4);
  CHECK(original.build()->name() == "mixup");
  CHECK_FAILS(ConfigError, "mixup.alpha", copy.build());
}

TEST_CASE("an empty choice has no name, hparams or plugin") {
  const Choice<Method> empty;
  CHECK_FALSE(empty);
  CHECK(empty.name().empty());
  CHECK(empty.find<MixHparams>() == nullptr);
  CHECK_FAILS(ConfigError, "no algorithm is chosen", empty.build());
}

TEST_CASE("find reaches a mixin") {
  Choice<Data> data = Digits::with();
  data.find<SyntheticMixin>()->use_synthetic = true;
  CHECK(data.find<DigitsHparams>()->synthetic.use_synthetic);
  CHECK(data.find<MixHparams>() == nullptr);
}

TEST_CASE("validation lists every problem, at any depth") {
  const Run run{.batch_size = 0,
                .milestones = {1, -2},
                .optimizers = Sgd::with({.lr = 1, .nesterov = true}),
                .algorithms = {Chain::with({.steps = {Mix::with(), Mix::with({.alpha = -1})}})}};
  CHECK_THROWS_WITH_AS(
      validated(run),
      "batch_size: 0 is out of range; it must be at least 1\n"
      "milestones.1: -2 is out of range; it must be at least 0\n"
      "optimizers.sgd.nesterov: needs momentum; set it above 0\n"
      "algorithms.chain.steps.mixup+1.alpha: -1.0 is out of range; it must be at least 0",
      ConfigError);
}

TEST_CASE("limits are inclusive or exclusive as declared") {
  CHECK_NOTHROW(validated(SgdHparams{.lr = 1e-300, .momentum = 0}));
  CHECK_FAILS(ConfigError, "it must be above 0", validated(SgdHparams{.lr = 0}));
  CHECK_FAILS(ConfigError, "at least 0 and below 1", validated(SgdHparams{.lr = 1, .momentum = 1}));
  CHECK_FAILS(ConfigError, "max_duration: 0ep is out", validated(Run{.max_duration = 0_ep}));
  CHECK_FAILS(ConfigError, "grad_accum: 0 is out", validated(Run{.grad_accum = {.count = 0}}));
}

TEST_CASE("values that no file could hold are refused") {
  using Limits = std::numeric_limits<double>;
  CHECK_FAILS(ConfigError, "nan is not a finite", validated(MixHparams{Limits::quiet_NaN()}));
  CHECK_FAILS(ConfigError, "inf is not a finite", validated(MixHparams{Limits::infinity()}));
  CHECK_FAILS(ConfigError, "not a whole number", validated(Run{.warmup = {1.5, TimeUnit::epoch}}));
  CHECK_FAILS(ConfigError, "is negative", validated(Run{.memory_limit = ByteSize{-1}}));
  CHECK_FAILS(ConfigError, "9 is not a valid value", validated(Run{.precision = Precision{9}}));
  CHECK_FAILS(ConfigError, "not a JSON object", validated(Run{.extra = FreeMap{"[1]"}}));
  CHECK_FAILS(ConfigError, "no algorithm is chosen", validated(Run{.algorithms = {{}, {}}}));
}

TEST_CASE("required fields must not be empty, and labels are unique") {
  CHECK_FAILS(ConfigError, "label: is required", validated(Evaluator{}));
  CHECK_FAILS(ConfigError, "eval_dataset: is required", validated(Evaluator{}));
  const Evaluator entry{.label = "a", .eval_dataset = Digits::with()};
  CHECK_FAILS(ConfigError, "'a' is used twice", validated(Run{.evaluators = {entry, entry}}));
}

TEST_CASE("an ignored field is not checked") {
  CHECK_NOTHROW(validated(SyntheticMixin{.use_synthetic = false, .unique = 0}));
  CHECK_FAILS(ConfigError, "unique", validated(SyntheticMixin{.use_synthetic = true, .unique = 0}));
}

TEST_CASE("a rule that throws is reported at its key") {
  CHECK_FAILS(ConfigError, "run.grad_accum: 5 does not divide 32",
              validated(Run{.grad_accum = {.count = 5}}, "run"));
}

TEST_CASE("a key cannot be declared twice") {
  struct Twice {
    MixHparams mix;
    double alpha = 0;
    void describe(Schema& s) {
      s.mixin(mix);
      s.field("alpha", alpha, "Again");
    }
  };
  CHECK_FAILS(Error, "declares the key 'alpha' twice", validated(Twice{}));
}

TEST_CASE("a registry lists and finds its plugins") {
  Registry all = registry();
  CHECK(all.kinds() == std::vector<std::string_view>{"algorithm", "dataset", "optimizer"});
  CHECK(all.plugins("optimizer").front().name == "adam");
  CHECK(all.contains("optimizer", "sgd"));
  CHECK_FALSE(all.contains("algorithm", "sgd"));
  CHECK(all.choose<Method>("mixup").find<MixHparams>()->alpha == 0.2);
  CHECK_FAILS(ConfigError, "did you mean 'mixup'?", all.choose<Method>("mixpu"));
  CHECK_FAILS(ConfigError, "use adam or sgd", all.choose<Stepper>("lion"));
  CHECK_FAILS(ConfigError, "always fused", all.choose<Method>("fused_layernorm"));
  CHECK_FAILS(ConfigError, "'mixup' is already registered", all.add<Mix>());
}

}  // namespace
}  // namespace composer::test::plugin_test
