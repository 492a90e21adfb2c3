#include <composer/trainer/detail/engine.h>

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/span.h>
#include <composer/trainer/detail/write_check.h>

namespace composer::detail {
namespace {

LogLevel level_of(Event event) {
  const auto within = [&](Event first, Event last) { return first <= event && event <= last; };
  if (event <= Event::fit_start || event == Event::fit_end) return LogLevel::fit;
  const bool per_batch = within(Event::before_dataloader, Event::batch_checkpoint) ||
                         within(Event::eval_batch_start, Event::eval_batch_end) ||
                         within(Event::predict_batch_start, Event::predict_batch_end);
  return per_batch ? LogLevel::batch : LogLevel::epoch;
}

void put_in_order(std::vector<Algorithm*>& algorithms, Event event) {
  if (algorithms.size() < 2) return;
  const bool closing = name_of(event).starts_with("after_");
  // after_dataloader is where work on a batch begins, so it undoes nothing and priorities hold.
  const bool unwinds = closing && event != Event::after_dataloader;
  if (closing) std::ranges::reverse(algorithms);
  std::ranges::stable_sort(algorithms, [&](const Algorithm* a, const Algorithm* b) {
    return unwinds ? a->priority() < b->priority() : a->priority() > b->priority();
  });
}

at::DimVector input_shape(const Batch& batch) {
  return batch.fields().empty() ? at::DimVector()
                                : at::DimVector(data_of(batch.fields().front().value).sizes());
}

template <class Observer, class Call>
void call_each(const std::vector<std::shared_ptr<Observer>>& observers, const Call& call) {
  for (const auto& observer : observers) {
    const Span span(Observer::kind, observer->name());
    call(*observer);
  }
}

/// For news of an error. A logger that fails too, as on a full disk, must not hide that error or
/// throw out of a destructor.
template <class Tell>
void tell_working_loggers(const State& state, const Tell& tell) {
  for (const auto& logger : state.loggers) {
    try {
      tell(*logger);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the other loggers still hear of it.
    }
  }
}

/// Returns whether `action` succeeded. A failure becomes a notice.
template <class Action>
bool attempt(const State& state, std::string_view who, const Action& action) {
  std::string cause = "an exception of unknown type";
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is told below.
  }
  const std::string text = fmt::format("{} failed while closing: {}", who, cause);
  tell_working_loggers(state, [&](Logger& logger) { logger.notice(text); });
  return false;
}

}  // namespace

Engine::Engine(State& state, std::vector<std::shared_ptr<Algorithm>> algorithms,
               std::vector<std::shared_ptr<Callback>> callbacks)
    : state_(state), algorithms_(std::move(algorithms)), callbacks_(std::move(callbacks)) {
  check_compatible(algorithms_);
  for (const auto& algorithm : algorithms_) {
    if (const auto hparams = algorithm->surgery())
      state_.surgery[std::string(algorithm->name())] += *hparams;
  }
  std::set<Callback*> seen;
  for (Callback* callback : observers()) {
    if (callback->in_use_ || !seen.insert(callback).second) {
      throw ConfigError("this {} is already in use; make another, or close the Trainer that has it",
                        callback->name());
    }
  }
  for (Callback* callback : seen) callback->in_use_ = true;
}

Engine::~Engine() { close(); }

void Engine::fire(Event event) {
  if (closed_)
    throw Error("the Trainer is closed, so {} cannot run; make a new one", name_of(event));
  state_.log_level = level_of(event);
  const Span span("event", name_of(event));
  const auto notify = [&](const auto& observers) {
    call_each(observers, [&](Callback& observer) { observer.on(event, state_); });
  };
  if (event == Event::init) {
    // Loggers must be open before surgery has something to report.
    notify(state_.loggers);
    notify(callbacks_);
    run_algorithms(event);
  } else {
    run_algorithms(event);
    notify(callbacks_);
    notify(state_.loggers);
  }
}

void Engine::run_algorithms(Event event) {
  std::vector<Algorithm*> matched;
  for (const auto& algorithm : algorithms_) {
    if (algorithm->match(event, state_)) matched.push_back(algorithm.get());
  }
  put_in_order(matched, event);
  if (event == Event::before_dataloader) reshapes_.clear();
  for (Algorithm* algorithm : matched) {
    const Span span(Algorithm::kind, algorithm->name());
    const WriteCheck check(state_.batch, WriteCheck::Scope::all_fields);
    const at::DimVector before = input_shape(state_.batch);
    algorithm->apply(event, state_);
    check.blame(algorithm->name());
    if (const at::DimVector after = input_shape(state_.batch); after != before) {
      reshapes_.push_back(
          fmt::format("{} had made the inputs {} into {}", algorithm->name(), before, after));
    }
  }
}

std::optional<std::string_view> Engine::uncapturable_plugin() const {
  std::optional<std::string_view> name;
  const auto ask = [&](const auto& plugins) {
    for (const auto& plugin : plugins) {
      if (!name && !plugin->capturable(state_)) name = plugin->name();
    }
  };
  ask(algorithms_);
  ask(callbacks_);
  ask(state_.loggers);
  return name;
}

void Engine::compute_gradients(const std::function<void()>& compute, size_t first) {
  if (first == algorithms_.size()) {
    compute();
  } else {
    algorithms_[first]->compute_gradients(state_, [&] { compute_gradients(compute, first + 1); });
  }
}

void Engine::publish_record() {
  if (state_.record.entries.empty()) return;
  state_.record.time = state_.timestamp;
  call_each(state_.loggers, [&](Logger& logger) { logger.write(state_.record); });
  state_.record.entries.clear();
}

void Engine::reach_boundary(const Boundary& boundary) {
  std::exception_ptr first_error;
  const auto reach = [&](Callback& observer) {
    try {
      observer.between_steps(state_, boundary);
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  };
  call_each(callbacks_, reach);
  call_each(state_.loggers, reach);
  if (first_error) std::rethrow_exception(first_error);
}

std::vector<Callback*> Engine::observers() const {
  std::vector<Callback*> all;
  all.reserve(callbacks_.size() + state_.loggers.size());
  for (const auto& callback : callbacks_) all.push_back(callback.get());
  for (const auto& logger : state_.loggers) all.push_back(logger.get());
  return all;
}

void Engine::record_failure(std::string_view text) {
  tell_working_loggers(state_, [&](Logger& logger) { logger.failure(text); });
}

void Engine::close() {
  if (std::exchange(closed_, true)) return;
  attempt(state_, "a logger", [&] { publish_record(); });
  std::vector<Callback*> closed;
  for (Callback* callback : observers()) {
    callback->in_use_ = false;
    if (attempt(state_, callback->name(), [&] { callback->close(state_); })) {
      closed.push_back(callback);
    }
  }
  for (Callback* callback : closed) {
    attempt(state_, callback->name(), [&] { callback->post_close(); });
  }
}

}  // namespace composer::detail
