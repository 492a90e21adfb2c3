// Each parser has one target, which libFuzzer (fuzzer.cpp) and a seeded test (mutations_test.cpp)
// both run.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/error.h>

namespace composer::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  /// Parses the bytes, and checks the result. Returns false if the parser has refused them with its
  /// own error; anything thrown is a bug.
  bool (*check)(std::string_view bytes);
  /// Inputs to start from. Their paths are relative to the repository's root.
  Seeds (*seeds)();
};

extern const Target criteo_target;
extern const Target example_schema_target;
extern const Target idx_target;
extern const Target image_target;
extern const Target manifest_target;
extern const Target metrics_target;
extern const Target name_pattern_target;
extern const Target npy_target;
extern const Target pickle_target;
extern const Target safetensors_target;
extern const Target tf_example_target;
extern const Target tfrecord_target;
extern const Target time_target;
extern const Target tokenizer_target;
extern const Target torch_save_target;
extern const Target torchsnapshot_target;
extern const Target yaml_target;

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(fmt::format("it is not true that {}", property));
}

/// The result of `parse`, unless it throws `Refusal`.
template <class Refusal, class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

/// The contents of the files of that extension in a folder and below it, in order of their paths.
Seeds files_in(const std::filesystem::path& folder, std::string_view extension);

}  // namespace composer::fuzz
