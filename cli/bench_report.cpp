#include <composer/cli/bench_report.h>

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <torch/version.h>

#include <composer/base/detail/machine.h>
#include <composer/base/version.h>

namespace composer::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

std::string_view layout_of(const BenchmarkResult& result) {
  return result.channels_last ? "channels_last" : "contiguous_format";
}

double slowdown_of(const BenchRow& row) {
  return row.result->samples_per_sec / row.real->samples_per_sec;
}

double speedup_of(const BenchRow& row) {
  return row.result->samples_per_sec / row.alone->samples_per_sec;
}

/// The speed of a thread, against that of a thread of one process.
double efficiency_of(const BenchRow& row) {
  return speedup_of(row) * row.alone->threads / (row.result->threads * row.result->ranks);
}

/// These three need `other_pool`.
const BenchmarkResult& with_cpu_pool(const BenchRow& row) {
  return row.result->pool_device == "cpu" ? *row.result : *row.other_pool;
}

const BenchmarkResult& with_gpu_pool(const BenchRow& row) {
  return row.result->pool_device == "cpu" ? *row.other_pool : *row.result;
}

/// What compute does not hide of it.
double transfer_ms(const BenchRow& row) {
  return with_cpu_pool(row).ms_per_step - with_gpu_pool(row).ms_per_step;
}

OrderedJson result_json(const BenchmarkResult& r) {
  OrderedJson rank_peaks = OrderedJson::array();
  for (const int64_t bytes : r.rank_peak_tensor_bytes) rank_peaks.push_back(bytes / 1e6);
  return {{"samples_per_sec", r.samples_per_sec},
          {"ms_per_step", r.ms_per_step},
          {"repeat_ms_per_step", r.repeat_ms},
          {"step_ms", {{"p50", r.p50_ms}, {"p90", r.p90_ms}, {"p99", r.p99_ms}}},
          {"split_ms",
           {{"loading", r.split.loading},
            {"forward", r.split.forward},
            {"backward", r.split.backward},
            {"optimizer", r.split.optimizer},
            {"other", r.split.other},
            {"replay", r.split.replay}}},
          {"replayed_steps", r.replayed_steps},
          {"warmup", r.warmup},
          {"loader_ms_per_batch", r.loader_ms_per_batch},
          {"first_step_seconds", r.first_step_seconds},
          {"peak_rss_mb", r.peak_rss_bytes / 1e6},
          {"peak_tensor_mb", r.peak_tensor_bytes / 1e6},
          {"rank_peak_tensor_mb", rank_peaks},
          {"pool_bytes", r.pool_bytes},
          {"pool_device", r.pool_device.empty() ? OrderedJson() : OrderedJson(r.pool_device)},
          {"input_shape", r.input_shape},
          {"input_strides", r.input_strides},
          {"device", r.device},
          {"gpu", r.gpu_name.empty() ? OrderedJson() : OrderedJson(r.gpu_name)},
          {"ranks", r.ranks},
          {"threads", r.threads},
          {"precision", name_of(r.precision)},
          {"fast_paths", r.fast_paths},
          {"layout", layout_of(r)}};
}

OrderedJson row_json(const BenchRow& row) {
  OrderedJson json;
  for (const auto& [key, value] : row.settings) json["settings"][key] = value;
  const char* failure = row.out_of_memory ? "out_of_memory" : "error";
  json["status"] = row.result ? "ok" : failure;
  if (!row.error.empty()) json["error"] = row.error;
  if (row.result) json.update(result_json(*row.result));
  if (row.other_pool) {
    json["pools"] = {{"cpu", result_json(with_cpu_pool(row))},
                     {"cuda", result_json(with_gpu_pool(row))}};
    json["transfer_ms"] = transfer_ms(row);
  }
  if (row.real) {
    json["real"] = result_json(*row.real);
    json["real_slowdown"] = slowdown_of(row);
  }
  if (row.alone) {
    json["one_rank"] = result_json(*row.alone);
    json["speedup"] = speedup_of(row);
    json["scaling_efficiency"] = efficiency_of(row);
  }
  return json;
}

std::string graphs_text(const BenchmarkResult& r, const BenchmarkHparams& hparams) {
  return fmt::format("{} of {}", r.replayed_steps, int64_t{hparams.steps} * hparams.repeats);
}

std::string single_text(const BenchRow& row, const BenchmarkHparams& hparams) {
  const BenchmarkResult& r = *row.result;
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<12}{}\n", label, value);
  };
  add("Throughput", fmt::format("{:.1f} samples/s", r.samples_per_sec));
  add("Step", fmt::format("{:.3f} ms (p50 {:.3f}, p90 {:.3f}, p99 {:.3f})", r.ms_per_step, r.p50_ms,
                          r.p90_ms, r.p99_ms));
  add("Split",
      fmt::format(
          "loading {:.3f}, forward {:.3f}, backward {:.3f}, {}optimizer {:.3f}, other {:.3f} ms",
          r.split.loading, r.split.forward, r.split.backward,
          r.split.replay > 0 ? fmt::format("replay {:.3f}, ", r.split.replay) : "",
          r.split.optimizer, r.split.other));
  if (!r.gpu_name.empty()) add("Graphs", graphs_text(r, hparams) + " steps were CUDA graphs");
  if (row.other_pool) {
    add("Transfer",
        fmt::format("{:.3f} ms a step: {:.3f} with the pool on the CPU, {:.3f} on the GPU",
                    transfer_ms(row), with_cpu_pool(row).ms_per_step,
                    with_gpu_pool(row).ms_per_step));
  }
  add("Loader", fmt::format("{:.3f} ms a batch alone; shape {}, strides {}", r.loader_ms_per_batch,
                            r.input_shape, r.input_strides));
  add("Memory",
      fmt::format("peak {} resident, {} in tensors; pool {} on {}",
                  detail::format_bytes(r.peak_rss_bytes), detail::format_bytes(r.peak_tensor_bytes),
                  detail::format_bytes(r.pool_bytes), r.pool_device));
  if (row.real) {
    add("Real data",
        fmt::format("{:.1f} samples/s, {:.2f}x the time; its loader takes {:.3f} ms a batch alone",
                    row.real->samples_per_sec, slowdown_of(row), row.real->loader_ms_per_batch));
  }
  if (row.alone) {
    add("Scaling",
        fmt::format("{} ranks are {:.2f}x one rank of {} threads ({:.1f} samples/s, {} in "
                    "tensors); efficiency {:.0f}%",
                    r.ranks, speedup_of(row), row.alone->threads, row.alone->samples_per_sec,
                    detail::format_bytes(row.alone->peak_tensor_bytes), 100 * efficiency_of(row)));
  }
  add("Ran on",
      fmt::format("{} ({}), {}{} threads, {}, {}, fast paths {}, LibTorch {}", r.device,
                  r.gpu_name.empty() ? detail::cpu_name() : r.gpu_name,
                  r.ranks > 1 ? fmt::format("{} ranks of ", r.ranks) : "", r.threads,
                  name_of(r.precision), layout_of(r), r.fast_paths ? "on" : "off", TORCH_VERSION));
  return text;
}

Table sweep_table(const std::vector<BenchRow>& rows, const BenchmarkHparams& hparams) {
  const bool has_gpu = std::ranges::any_of(
      rows, [](const BenchRow& row) { return row.result && !row.result->gpu_name.empty(); });
  Table table(1);
  for (const auto& [key, value] : rows.front().settings) table[0].push_back(key);
  table[0].insert(table[0].end(), {"samples/s", "ms/step", "p99", "loading", "forward", "backward",
                                   "optimizer", "peak memory"});
  if (has_gpu) table[0].insert(table[0].end(), {"peak tensors", "replay", "graphs", "transfer"});
  if (std::ranges::any_of(rows, [](const BenchRow& row) { return row.real.has_value(); })) {
    table[0].emplace_back("real samples/s");
  }
  if (std::ranges::any_of(rows, [](const BenchRow& row) { return row.alone.has_value(); })) {
    table[0].emplace_back("speedup");
  }
  for (const BenchRow& row : rows) {
    auto& cells = table.emplace_back();
    for (const auto& [key, value] : row.settings) cells.push_back(value);
    if (!row.result) {
      cells.emplace_back(row.out_of_memory ? "out of memory" : "error");
      continue;
    }
    const BenchmarkResult& r = *row.result;
    cells.push_back(fmt::format("{:.1f}", r.samples_per_sec));
    for (const double ms : {r.ms_per_step, r.p99_ms, r.split.loading, r.split.forward,
                            r.split.backward, r.split.optimizer}) {
      cells.push_back(fmt::format("{:.3f}", ms));
    }
    cells.push_back(detail::format_bytes(r.peak_rss_bytes));
    if (has_gpu) {
      cells.insert(cells.end(), {detail::format_bytes(r.peak_tensor_bytes),
                                 fmt::format("{:.3f}", r.split.replay), graphs_text(r, hparams),
                                 row.other_pool ? fmt::format("{:.3f}", transfer_ms(row)) : "-"});
    }
    if (row.real) cells.push_back(fmt::format("{:.1f}", row.real->samples_per_sec));
    if (row.alone) cells.push_back(fmt::format("{:.2f}x", speedup_of(row)));
  }
  return table;
}

std::string align(const Table& table) {
  std::vector<size_t> widths(table.front().size());
  for (const auto& cells : table) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const auto& cells : table) {
    for (size_t i = 0; i < cells.size(); ++i) {
      text += fmt::format("{:>{}}", cells[i], widths[i] + (i == 0 ? 0 : 2));
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string bench_json(const std::vector<BenchRow>& rows, const BenchmarkHparams& hparams) {
  OrderedJson json;
  if (rows.front().settings.empty()) {
    json = row_json(rows.front());
  } else {
    for (const BenchRow& row : rows) json["rows"].push_back(row_json(row));
  }
  const auto measured =
      std::ranges::find_if(rows, [](const BenchRow& row) { return row.result.has_value(); });
  json.update(OrderedJson{
      {"warmup", measured == rows.end() ? hparams.warmup.value_or(0) : measured->result->warmup},
      {"steps", hparams.steps},
      {"repeats", hparams.repeats},
      {"forward_only", hparams.forward_only},
      {"hardware", {{"cpu", detail::cpu_name()}, {"cpus", detail::available_cpus()}}},
      {"versions", {{"composer", version}, {"libtorch", TORCH_VERSION}}}});
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

std::string bench_text(const std::vector<BenchRow>& rows, const BenchmarkHparams& hparams) {
  return rows.front().settings.empty() ? single_text(rows.front(), hparams)
                                       : align(sweep_table(rows, hparams));
}

}  // namespace composer::cli
