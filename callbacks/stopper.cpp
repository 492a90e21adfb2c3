#include <composer/callbacks/stopper.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include <fmt/ranges.h>

#include <composer/core/state.h>

namespace composer {
namespace {

template <class Names>
void require_metric(std::string_view stopper, const MonitoredMetric& metric, const Names& names) {
  if (std::ranges::count(names, metric.monitor) > 0) return;
  throw ConfigError("{}.monitor: '{}' has no metric '{}'; it has: {}", stopper,
                    metric.dataloader_label, metric.monitor, fmt::join(names, ", "));
}

}  // namespace

void MonitoredMetric::describe(Schema& s) {
  s.field("monitor", monitor, "The metric's name, such as Accuracy").required();
  s.field("dataloader_label", dataloader_label, "Its data: eval, an evaluator's label, or train")
      .required();
  s.field("comp", comp,
          "Which way is better. Unset: less if the name has loss, error, entropy or perplexity");
}

std::string MonitoredMetric::key() const {
  return fmt::format("metrics/{}/{}", dataloader_label, monitor);
}

namespace detail {

void Stopper::follow(Event event, State& state) {
  if (state.train_data == nullptr) return;
  if (event == Event::after_load) check_names(state);
  if (event == Event::after_load || event == Event::fit_start) decide(state);
  if (event == Event::eval_standalone_start || event == Event::eval_before_all) {
    standalone_ = event == Event::eval_standalone_start;
  }

  const std::string& label = metric().dataloader_label;
  if (event == Event::eval_end && !standalone_ && state.dataloader_label == label) {
    check_names(state);
    observe(state.eval_scores.at(label).at(metric().monitor), state.timestamp);
    decide(state);
  }
  if ((event == Event::batch_end || event == Event::epoch_end) &&
      !state.eval_scores.contains(label)) {
    read_training_metric(event, state);
  }
}

void Stopper::check_names(const State& state) const {
  const std::string& label = metric().dataloader_label;
  if (const auto scores = state.eval_scores.find(label); scores != state.eval_scores.end()) {
    require_metric(name_, metric(), std::views::keys(scores->second));
  } else if (label == state.dataloader_label) {
    std::vector<std::string> names;
    for (const auto& own : state.model->metrics()) names.push_back(own->name());
    require_metric(name_, metric(), names);
  } else {
    std::vector<std::string> labels{state.dataloader_label};
    for (const auto& [known, ignored] : state.eval_scores) labels.push_back(known);
    throw ConfigError(
        "{}.dataloader_label: training measures no data with the label '{}'; add such an "
        "evaluator, or use one of: {}",
        name_, label, fmt::join(labels, ", "));
  }
}

void Stopper::read_training_metric(Event event, State& state) {
  const auto entry = std::ranges::find(state.record.entries, metric().key(), &LogEntry::key);
  if (entry == state.record.entries.end()) {
    if (event == Event::epoch_end) return;
    throw ConfigError(
        "{} follows {}, which is not computed on every batch; set compute_training_metrics to "
        "true, with no training_metrics_interval",
        name_, metric().key());
  }
  if (event == Event::batch_end && !reads_every_batch()) return;
  observe(entry->value.read(), state.timestamp);
  decide(state);
}

void Stopper::decide(State& state) const {
  const auto reason = verdict();
  if (reason && !state.stop_requested.exchange(true)) {
    state.notice(fmt::format("{} ends training: {}", name_, *reason));
  }
}

}  // namespace detail
}  // namespace composer
