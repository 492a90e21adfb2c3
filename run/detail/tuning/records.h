// The tuner's figures as JSON.
#pragma once

#include <filesystem>
#include <string>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/tuner/trial.h>

namespace composer {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cost, peak_bytes, step_seconds)

NLOHMANN_JSON_SERIALIZE_ENUM(TrialStatus, {{TrialStatus::failed, "failed"},
                                           {TrialStatus::completed, "completed"},
                                           {TrialStatus::out_of_memory, "out_of_memory"},
                                           {TrialStatus::timed_out, "timed_out"},
                                           {TrialStatus::invalid, "invalid"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrialResult, status, cost, error)

namespace detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WeightFacts, bytes, rows, unit, stretch, trained)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Footprint, start, forward_peak, backward_peak, backward_order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Probe, threads, samples, kept, recomputed, update_bytes,
                                   forward_seconds, backward_seconds, update_seconds,
                                   accumulate_seconds, loading_seconds_per_sample)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Link, ranks, latency_seconds, all_reduce_seconds_per_byte,
                                   reduce_scatter_seconds_per_byte, all_gather_seconds_per_byte)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Calibration, segments, has_batch_norm, loss_couples_samples,
                                   weights, moments, weight_copies, fixed_bytes, opening_bytes,
                                   bytes_per_sample, gpu_room, loader_threads, probes, links)

/// Null for a file that is missing or is not JSON.
inline nlohmann::json read_json(const std::filesystem::path& path) {
  constexpr int64_t most_bytes = 1 << 30;
  if (!is_regular_file(path)) return nullptr;
  auto json =
      nlohmann::json::parse(read_file(path, most_bytes), nullptr, /*allow_exceptions=*/false);
  return json.is_discarded() ? nullptr : json;
}

inline std::string json_text(const nlohmann::json& json) {
  // An error's text need not be UTF-8.
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

inline void write_json(const std::filesystem::path& path, const nlohmann::json& json) {
  write_file(path, json_text(json));
}

}  // namespace detail
}  // namespace composer
