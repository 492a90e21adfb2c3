#include <composer/callbacks/early_stopper.h>

#include <cmath>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/callbacks/detail/sampling.h>

namespace composer {

void EarlyStopperHparams::describe(Schema& s) {
  s.mixin(metric);
  s.field("min_delta", min_delta, "An improvement must be larger than this").at_least(0);
  detail::describe_batches_or_epochs(s, "patience", patience, TimeUnit::epoch, 0,
                                     "Stop when the best value is older than this");
}

void EarlyStopper::observe(double value, const Timestamp& now) {
  add({value, now.in(TimeUnit::epoch), now.in(TimeUnit::batch)});
}

void EarlyStopper::add(const Reading& reading) {
  if (records_.empty() || improves(reading, best_, hparams().min_delta)) best_ = reading;
  if (records_.empty() || improves(reading, records_.back(), 0)) records_.push_back(reading);
  latest_ = reading;
}

bool EarlyStopper::improves(const Reading& reading, const Reading& on, double margin) const {
  if (std::isnan(on.value)) return !std::isnan(reading.value);
  return detail::is_better(metric().comparison(), reading.value, on.value, margin);
}

std::optional<std::string> EarlyStopper::verdict() const {
  const Time patience = hparams().patience;
  const double age =
      patience.unit == TimeUnit::epoch ? latest_.epoch - best_.epoch : latest_.batch - best_.batch;
  if (age <= patience.value) return std::nullopt;
  return fmt::format("{} has not improved on {:.6g} for {}, which is more than the patience of {}",
                     metric().key(), best_.value, Time{age, patience.unit}, patience);
}

// Readings of another metric, or records in the other direction, are of no use.
std::string EarlyStopper::state_key() const {
  return fmt::format("{}/{}", metric().key(), name_of(metric().comparison()));
}

NamedTensors EarlyStopper::save_state() const {
  if (records_.empty()) return {};
  std::vector<double> table;
  const auto append = [&](const Reading& reading) {
    table.insert(table.end(), {reading.value, reading.epoch, reading.batch});
  };
  for (const Reading& record : records_) append(record);
  append(latest_);
  return {{state_key(), at::tensor(table, at::kDouble).view({-1, 3})}};
}

void EarlyStopper::restore_state(const NamedTensors& saved) {
  records_.clear();
  best_ = latest_ = {};
  const auto table = saved.find(state_key());
  if (table == saved.end()) return;
  for (const at::Tensor& row : table->second.unbind()) {
    add({row[0].item<double>(), row[1].item<double>(), row[2].item<double>()});
  }
}

}  // namespace composer
