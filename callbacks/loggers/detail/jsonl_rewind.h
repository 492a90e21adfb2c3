#pragma once

#include <cstdint>
#include <filesystem>

namespace composer::detail {

/// Leaves a metrics file with its whole lines up to `batch`. Only what is dropped is read, and a
/// kill at any moment leaves a file that can be rewound again.
///
/// The old file is first kept as `name.1.ext` if all of it would go, or with `keep_old` if any
/// would.
void rewind_jsonl(const std::filesystem::path& path, int64_t batch, bool keep_old);

}  // namespace composer::detail
