#include <string>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/checkpoint/detail/dtypes.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/checkpoint/detail/time_counters.h>

namespace composer::detail {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string compact(const OrderedJson& value) {
  return value.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

OrderedJson to_json(const CheckpointInfo& info) {
  OrderedJson time;
  for_each_counter(info.time, [&](const char* name, auto value) { time[name] = value; });
  return {{"format", manifest_format},
          {"format_version", checkpoint_format_version},
          {"name", info.name},
          {"run_name", info.run_name},
          {"run_id", info.run_id},
          {"seed", info.seed},
          {"ranks", info.ranks},
          {"time", time},
          {"surgery", info.surgery},
          {"scores", info.scores},
          {"saved_at", info.saved_at},
          {"sequence", info.sequence},
          {"permanent", info.permanent},
          {"weights_only", info.weights_only},
          {"diverged", info.diverged},
          {"hparams", info.hparams},
          {"conventions", info.conventions}};
}

OrderedJson to_json(const Manifest::File& file) {
  OrderedJson entry{{"bytes", file.bytes}, {"crc32c", fmt::format("{:08x}", file.crc32c)}};
  if (!file.block_crc32c.empty()) {
    entry["block_crc32c"] = fmt::format("{:08x}", fmt::join(file.block_crc32c, ""));
  }
  return entry;
}

OrderedJson to_json(const Manifest::Tensor& tensor) {
  OrderedJson pieces = OrderedJson::array();
  for (const auto& [file, key, offset, shape] : tensor.pieces) {
    pieces.push_back({{"file", file}, {"key", key}, {"offset", offset}, {"shape", shape}});
  }
  const Dtype* dtype = find_dtype(tensor.dtype);
  if (dtype == nullptr) throw Error("a checkpoint cannot hold {}", c10::toString(tensor.dtype));
  return {{"dtype", dtype->name}, {"shape", tensor.shape}, {"pieces", pieces}};
}

/// An entry to a line, so that the file can be read and searched.
template <class Entries>
void append_table(std::string& text, std::string_view key, const Entries& entries) {
  text += fmt::format("  \"{}\": {{", key);
  std::string_view separator;
  for (const auto& [name, entry] : entries) {
    text += fmt::format("{}\n    {}: {}", separator, compact(name), compact(to_json(entry)));
    separator = ",";
  }
  text += "\n  },\n";
}

}  // namespace

std::string manifest_text(const Manifest& manifest) {
  std::string text = "{\n";
  const OrderedJson info = to_json(manifest.info);
  for (const auto& item : info.items()) {
    text += fmt::format("  \"{}\": {},\n", item.key(), compact(item.value()));
  }
  append_table(text, "files", manifest.files);
  append_table(text, "tensors", manifest.tensors);
  text += "  ";
  return fmt::format("{}\"{}\": \"{}\"\n}}\n", text, manifest_checksum_key, checksum_text(text));
}

}  // namespace composer::detail
