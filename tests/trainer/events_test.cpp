#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::events_test {
namespace {

using Trace = std::vector<std::string>;

std::shared_ptr<Callback> tracer(std::string& trace) {
  return std::make_shared<Watcher>(
      [&](Event event, State& /*state*/) { trace.append(name_of(event)).append(" "); });
}

std::string events_of(Time max_duration) {
  std::string trace;
  TrainerOptions options = toy_run(max_duration, 8);
  options.val_data = toy_data(4);
  options.callbacks = {tracer(trace)};
  Trainer(options).fit();
  return trace;
}

// As Composer 0.32.1 fires them.
const std::string opening = "init before_load after_load fit_start iteration_start epoch_start ";
const std::string one_batch =
    "before_dataloader after_dataloader batch_start before_train_batch before_forward "
    "after_forward before_loss after_loss before_backward after_backward after_train_batch "
    "batch_end batch_checkpoint ";
const std::string one_evaluator =
    "eval_start eval_batch_start eval_before_forward eval_after_forward eval_batch_end eval_end ";
const std::string evaluation = "eval_before_all " + one_evaluator + "eval_after_all ";

struct Probe : Algorithm {
  Probe(std::string name, int priority, Event event, Trace& trace)
      : label(std::move(name)), rank(priority), wanted(event), calls(trace) {}
  std::string_view name() const override { return label; }
  int priority() const override { return rank; }
  bool match(Event event, const State& /*state*/) const override {
    if (event == wanted) calls.push_back(label + "?");
    return event == wanted;
  }
  void apply(Event /*event*/, State& /*state*/) override { calls.push_back(label); }

  std::string label;
  int rank;
  Event wanted;
  Trace& calls;
};

struct NoisyLogger : Recorder {
  NoisyLogger(Event event, Trace& trace) : wanted(event), calls(trace) {}
  void on(Event event, State& /*state*/) override {
    if (event == wanted) calls.emplace_back("logger");
  }
  Event wanted;
  Trace& calls;
};

std::string order_at(Event event) {
  Trace trace;
  TrainerOptions options = toy_run(1_ba);
  for (const auto& [name, priority] : {std::pair{"a", 0}, {"b", 0}, {"urgent", 1}}) {
    options.algorithms.push_back(std::make_shared<Probe>(name, priority, event, trace));
  }
  options.callbacks = {on(event, [&](State& /*state*/) { trace.emplace_back("callback"); })};
  options.loggers = {std::make_shared<NoisyLogger>(event, trace)};
  Trainer(options).fit();
  return fmt::format("{}", fmt::join(trace, " "));
}

}  // namespace

TEST_CASE("an epoch's events come in Composer's order") {
  CHECK(events_of(1_ep) == opening + one_batch + one_batch + "before_dataloader epoch_end " +
                               evaluation + "epoch_checkpoint fit_end ");
}

TEST_CASE("stopping on an epoch's last batch ends the epoch") {
  CHECK(events_of(2_ba) ==
        opening + one_batch + one_batch + "epoch_end " + evaluation + "epoch_checkpoint fit_end ");
}

TEST_CASE("stopping inside an epoch does not end it, and the final evaluation precedes fit_end") {
  CHECK(events_of(1_ba) == opening + one_batch + evaluation + "fit_end ");
}

TEST_CASE("eval and predict have their own events") {
  std::string trace;
  Trainer trainer({.model = toy_model(),
                   .val_data = toy_data(4),
                   .callbacks = {tracer(trace)},
                   .hparams = {.eval_batch_size = 4}});
  trace.clear();
  trainer.eval();
  trainer.predict(toy_data(4));
  CHECK(trace == "eval_standalone_start " + one_evaluator +
                     "eval_standalone_end predict_start predict_batch_start predict_before_forward "
                     "predict_after_forward predict_batch_end predict_end ");
}

TEST_CASE("iterations wrap epochs") {
  std::string trace;
  TrainerOptions options = toy_run(2_iter, 4);
  options.hparams.iteration_length = 2_ep;
  options.callbacks = {tracer(trace)};
  Trainer trainer(options);
  trainer.fit();
  CHECK(trainer.state().timestamp.epoch == 4);
  CHECK(trace ==
        doctest::Contains(
            "epoch_checkpoint iteration_end iteration_checkpoint iteration_start epoch_start"));
  CHECK(trace.ends_with("iteration_end iteration_checkpoint fit_end "));
}

TEST_CASE("all algorithms match before any applies, by priority; after_ events unwind") {
  CHECK(order_at(Event::before_loss) == "a? b? urgent? urgent a b callback logger");
  CHECK(order_at(Event::after_loss) == "a? b? urgent? b a urgent callback logger");
  CHECK(order_at(Event::after_dataloader) == "a? b? urgent? urgent b a callback logger");
  CHECK(order_at(Event::batch_end) == "a? b? urgent? urgent a b callback logger");
  CHECK(order_at(Event::init) == "logger callback a? b? urgent? urgent a b");
}

TEST_CASE("closing reaches every callback, and reports failures as notices") {
  struct Closer : Callback {
    bool fails = false;
    bool finished = false;
    std::string_view name() const override { return "closer"; }
    void on(Event /*event*/, State& /*state*/) override {}
    void close(State& /*state*/) override {
      if (fails) throw Error("broken");
    }
    void post_close() override { finished = true; }
  };
  const auto broken = std::make_shared<Closer>();
  const auto sound = std::make_shared<Closer>();
  const auto recorder = std::make_shared<Recorder>();
  broken->fails = true;
  TrainerOptions options = toy_run(1_ba);
  options.callbacks = {broken, sound};
  options.loggers = {recorder};

  Trainer trainer(options);
  CHECK_FAILS(ConfigError, "already in use", Trainer(options));
  trainer.close();
  CHECK(!broken->finished);
  CHECK(sound->finished);
  CHECK(recorder->notices == Trace{"closer failed while closing: broken"});
  CHECK_FAILS(Error, "closed", trainer.fit());
  CHECK_NOTHROW(Trainer{options});
}

TEST_CASE("a logger that can write nothing neither hides the error nor throws from closing") {
  struct FullDisk : Recorder {
    void write(const Record& /*record*/) override { throw DataError("no room for a record"); }
    void notice(std::string_view /*text*/) override { throw DataError("no room for a notice"); }
    void failure(std::string_view /*text*/) override { throw DataError("no room for a failure"); }
  };
  const auto recorder = std::make_shared<Recorder>();
  TrainerOptions options = toy_run(1_ba);
  options.loggers = {std::make_shared<FullDisk>(), recorder};
  CHECK_FAILS(DataError, "no room for a record", Trainer(options).fit());
  CHECK(recorder->notices == Trace{"a logger failed while closing: no room for a record"});
}

TEST_CASE("an algorithm that writes into the batch is named") {
  struct Vandal : Algorithm {
    std::string_view name() const override { return "vandal"; }
    bool match(Event event, const State& /*state*/) const override {
      return event == Event::before_forward;
    }
    void apply(Event /*event*/, State& state) override { state.batch[0].zero_(); }
  };
  TrainerOptions options = toy_run(1_ba);
  options.algorithms = {std::make_shared<Vandal>()};
  CHECK_FAILS(Error, "vandal wrote into the batch", Trainer(options).fit());
}

}  // namespace composer::test::events_test
