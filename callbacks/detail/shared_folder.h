#pragma once

#include <string>
#include <vector>

#include <composer/base/detail/random_token.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/together.h>

namespace composer::detail {

/// A collective. Throws ConfigError unless every rank sees what rank 0 writes into its folder.
inline void check_folder_is_shared(ProcessGroup& group, const std::string& first_folder) {
  const std::string folder = group.broadcast_text(first_folder);
  const std::string probe = join_location(folder, ".shared");
  const auto store = store_for(probe);
  const std::string token = from_first_rank(group, [&] {
    std::string text = random_token();
    const auto file = store->create(probe);
    file->write(text);
    file->finish();
    return text;
  });
  const std::vector<std::string> seen = gather_results(group, [&] {
    const auto file = store->open(probe, {});
    return file && file->size() == std::ssize(token) ? file->read_text(0, file->size()) : "";
  });
  on_first_rank(group, [&] { store->remove(probe); });
  for (size_t rank = 0; rank < seen.size(); ++rank) {
    if (seen[rank] == token) continue;
    throw ConfigError(
        "with sharding, a model axis or embedding tables, all ranks use each checkpoint, but rank "
        "{} does not see rank 0's {}; set save_folder to a file system that all machines share, or "
        "to an object store",
        rank, display_location(folder));
  }
}

}  // namespace composer::detail
