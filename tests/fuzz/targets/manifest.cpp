#include <composer/checkpoint/detail/manifest.h>

#include <composer/checkpoint/detail/manifest_fields.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

/// Otherwise hardly any change would get past the checksum.
std::string with_right_checksum(std::string_view text) {
  const std::string key = fmt::format("\"{}\"", detail::manifest_checksum_key);
  const size_t end = text.rfind(key);
  if (end == std::string_view::npos) return std::string(text);
  const std::string_view covered = text.substr(0, end);
  return fmt::format("{}{}: \"{}\"}}", covered, key, detail::checksum_text(covered));
}

bool check_manifest(std::string_view text) {
  const auto manifest = unless_refused<DataError>(
      [&] { return detail::parse_manifest(with_right_checksum(text), "fuzzed"); });
  if (!manifest) return false;
  require(detail::parse_manifest(detail::manifest_text(*manifest), "written") == *manifest,
          "what was read can be written and read again");
  return true;
}

Seeds manifest_seeds() {
  const std::string file = "model.safetensors";
  return {detail::manifest_text(
      {.info = {.run_name = "run",
                .seed = 17,
                .time = {.epoch = 1, .batch = 20, .total_seconds = 0.25},
                .hparams = "seed: 17\n",
                .scores = {{"metrics/eval/Accuracy", 0.5}}},
       .files = {{file, {.bytes = 200, .crc32c = 0xabc}},
                 {"state.safetensors", {detail::checksum_block_bytes + 1, 7, {0xdef, 5}}}},
       .tensors = {{"step", {c10::kLong, {}, {{file, "step", {}, {}}}}},
                   {"weight",
                    {c10::kBFloat16,
                     {4, 6},
                     {{file, "a", {0, 0}, {1, 6}},
                      {file, "b", {1, 0}, {3, 2}},
                      {file, "c", {1, 2}, {3, 4}}}}}}})};
}

}  // namespace

const Target manifest_target{check_manifest, manifest_seeds};

}  // namespace composer::fuzz
