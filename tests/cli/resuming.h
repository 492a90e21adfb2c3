#pragma once

#include <filesystem>
#include <set>
#include <string>

#include <composer/base/detail/store.h>
#include <composer/checkpoint/detail/checkpoint.h>

namespace composer::test {

/// 0 if the file is missing.
inline uintmax_t size_of(const std::filesystem::path& file) {
  std::error_code error;
  const uintmax_t size = file_size(file, error);
  return error ? 0 : size;
}

/// The names in a folder, on disk or in a store.
inline std::set<std::string> entries_of(const std::string& folder) {
  const auto names = detail::store_for(folder)->list(folder);
  return {names.begin(), names.end()};
}

/// The names of the tensors in which two checkpoints differ. Clock readings are left out.
inline std::string differences(const std::string& one, const std::string& other) {
  const NamedTensors a = detail::read_checkpoint(one).tensors;
  const NamedTensors b = detail::read_checkpoint(other).tensors;
  NamedTensors all = a;
  all.insert(b.begin(), b.end());
  std::string names;
  for (const auto& [name, tensor] : all) {
    const bool same = a.contains(name) && b.contains(name) && b.at(name).equal(tensor);
    if (!same && name.find("seconds") == std::string::npos) names += name + ' ';
  }
  return names;
}

}  // namespace composer::test
