#include <composer/callbacks/memory_monitor.h>

#include <cmath>
#include <ranges>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/machine.h>
#include <composer/callbacks/detail/statistics.h>
#include <composer/core/state.h>

namespace composer {
namespace {

using Names = std::map<std::string, std::string>;

Names default_names() {
  return {{"allocated_bytes.all.current", "current_allocated_mem"},
          {"allocated_bytes.all.peak", "peak_allocated_mem"},
          {"active_bytes.all.current", "current_active_mem"},
          {"active_bytes.all.peak", "peak_active_mem"},
          {"inactive_split_bytes.all.current", "current_inactive_mem"},
          {"inactive_split_bytes.all.peak", "peak_inactive_mem"},
          {"reserved_bytes.all.current", "current_reserved_mem"},
          {"reserved_bytes.all.peak", "peak_reserved_mem"},
          {"resident_bytes.all.current", "current_resident_mem"},
          {"resident_bytes.all.peak", "peak_resident_mem"},
          {"num_alloc_retries", "alloc_retries"}};
}

detail::Statistics with_resident_memory(detail::Statistics statistics) {
  statistics["resident_bytes.all.current"] = detail::resident_memory();
  statistics["resident_bytes.all.peak"] = detail::peak_resident_memory();
  return statistics;
}

Names parse_names(const FreeMap& keys) {
  const auto map = nlohmann::json::parse(keys.json, nullptr, /*allow_exceptions=*/false);
  if (!map.is_object() || map.empty()) {
    throw ConfigError("must map statistics to names, like {{allocated_bytes.all.peak: peak}}");
  }
  const detail::Statistics known = with_resident_memory(detail::blank_allocator_statistics());
  Names names;
  for (const auto& [statistic, name] : map.items()) {
    if (!known.contains(statistic)) {
      throw ConfigError("there is no statistic '{}'; use one of: {}", statistic,
                        fmt::join(std::views::keys(known), ", "));
    }
    if (!name.is_string()) throw ConfigError("'{}' needs a name to be logged under", statistic);
    names[statistic] = name.get<std::string>();
  }
  return names;
}

/// A collective. It has a column for every name, as the ranks' allocators may know different ones.
void log_summaries(State& state, const Names& names, const detail::Statistics& own) {
  ProcessGroup& group = *state.process_group;
  const at::Tensor table = at::full({group.size(), std::ssize(names)}, NAN, at::kDouble);
  for (int64_t column = 0; const std::string& name : std::views::values(names)) {
    if (own.contains(name)) table[group.rank()][column].fill_(own.at(name));
    ++column;
  }
  group.all_gather(table).wait();
  for (int64_t column = 0; const std::string& name : std::views::values(names)) {
    const at::Tensor values = table.select(1, column++);
    if (!own.contains(name)) continue;
    state.log_sample(fmt::format("memory/{}_avg", name), values.mean());
    state.log_sample(fmt::format("memory/{}_min", name), values.min());
    state.log_sample(fmt::format("memory/{}_max", name), values.max());
  }
}

}  // namespace

void MemoryMonitorHparams::describe(Schema& s) {
  s.field("memory_keys", memory_keys,
          "The statistics to log, each with its name, such as {allocated_bytes.all.peak: peak}");
  s.field("dist_aggregate_batch_interval", dist_aggregate_batch_interval,
          "Every this many batches, also log each statistic's _avg, _min and _max over the ranks")
      .at_least(1);
  if (memory_keys) s.check("memory_keys", [this] { parse_names(*memory_keys); });
}

MemoryMonitor::MemoryMonitor(const MemoryMonitorHparams& settings)
    : Plugin(settings),
      names_(settings.memory_keys ? parse_names(*settings.memory_keys) : default_names()) {}

void MemoryMonitor::on(Event event, State& state) {
  if (event == Event::fit_start) explain_gaps(state);
  if (event != Event::after_train_batch) return;
  detail::Statistics readings;
  for (const auto& [statistic, value] :
       with_resident_memory(detail::allocator_statistics(state.device))) {
    const auto name = names_.find(statistic);
    if (name == names_.end()) continue;
    const bool is_size = statistic.find("_bytes.") != std::string::npos;
    readings[name->second] = is_size ? value / 1e9 : value;
  }
  for (const auto& [name, value] : readings) state.log("memory/" + name, value);
  const auto interval = hparams().dist_aggregate_batch_interval;
  if (interval && state.timestamp.batch % *interval == 0) log_summaries(state, names_, readings);
}

void MemoryMonitor::explain_gaps(const State& state) const {
  const detail::Statistics tensors = detail::allocator_statistics(state.device);
  if (tensors.empty()) {
    state.notice(
        "memory_monitor logs only resident memory, because LibTorch's CPU allocator counts "
        "nothing; call configure_process to use ours");
  } else if (hparams().memory_keys) {
    const detail::Statistics known = with_resident_memory(tensors);
    for (const auto& [statistic, name] : names_) {
      if (known.contains(statistic)) continue;
      state.notice(fmt::format("memory_monitor leaves out {}, which only a GPU has", statistic));
    }
  }
}

}  // namespace composer
