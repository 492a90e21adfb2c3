// The files of yamls/, which are installed with the program.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace composer::cli {

/// The folder that holds `yamls`. Throws DataError if the installation has none.
std::filesystem::path shipped_folder();

/// Their paths below that folder, such as `yamls/quickstart.yaml`, in order.
std::vector<std::string> shipped_yamls();

/// The file of that name, or the shipped one if there is only that.
std::filesystem::path find_yaml(std::string_view name);

}  // namespace composer::cli
