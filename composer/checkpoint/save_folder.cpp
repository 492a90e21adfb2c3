#include <composer/checkpoint/save_folder.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/shelf.h>

namespace composer {

SaveFolder::SaveFolder(std::string location, SaveFolderOptions options)
    : location_(std::move(location)),
      options_(std::move(options)),
      shelf_(is_url(location_) ? detail::open_object_shelf(location_)
                               : detail::open_disk_shelf(location_)) {
  for (const std::string& name : shelf_->names()) {
    if (!name.starts_with('.') && name != options_.latest && name != options_.best) examine(name);
  }
  std::ranges::sort(saved_, {}, [](const SavedCheckpoint& checkpoint) {
    return std::pair(checkpoint.info.sequence, checkpoint.name);
  });
  if (!saved_.empty()) last_sequence_ = saved_.back().info.sequence;
}

SaveFolder::~SaveFolder() = default;

void SaveFolder::examine(const std::string& name) {
  try {
    saved_.push_back({name, read_manifest(join_location(location_, name)).info});
    // Long runs leave thousands of checkpoints.
    saved_.back().info.hparams = std::string();
  } catch (const DamagedCheckpoint& damage) {
    const bool committed = has_file(name, detail::manifest_file);
    // Other programs' folders may hold a manifest.json or a model.safetensors too.
    if (has_file(name, detail::state_file) || (committed && has_file(name, detail::model_file))) {
      unreadable_.push_back({name, damage.what(), committed});
    }
  }
}

bool SaveFolder::has_file(const std::string& name, std::string_view file) const {
  const std::string location = join_location(join_location(location_, name), file);
  return store_for(location)->open(location, {}) != nullptr;
}

std::vector<SavedCheckpoint> SaveFolder::saved_by(std::string_view run_id) const {
  std::vector<SavedCheckpoint> own;
  std::ranges::copy_if(saved_, std::back_inserter(own),
                       [&](const auto& checkpoint) { return checkpoint.info.run_id == run_id; });
  return own;
}

std::optional<Checkpoint> SaveFolder::read_newest(const ReadOptions& options,
                                                  const Notify& notify) {
  const auto report = [&](const Unreadable& checkpoint) {
    notify(fmt::format("skipping the checkpoint {}: {}", checkpoint.name, checkpoint.reason));
  };
  std::ranges::for_each(unreadable_, report);

  auto candidates = saved_by(saved_.empty() ? "" : saved_.back().info.run_id);
  for (; !candidates.empty(); candidates.pop_back()) {
    const std::string name = candidates.back().name;
    const std::string location = join_location(location_, name);
    if (candidates.back().info.weights_only) {
      throw DataError("{} holds only weights, so the run cannot resume; choose another folder",
                      display_location(location));
    }
    try {
      return read_checkpoint(location, options);
    } catch (const DamagedCheckpoint& damage) {
      std::erase_if(saved_, [&](const auto& checkpoint) { return checkpoint.name == name; });
      report(unreadable_.emplace_back(Unreadable{name, damage.what(), true}));
    }
  }
  // Starting afresh would overwrite what might still be repaired.
  if (std::ranges::any_of(unreadable_, &Unreadable::committed)) {
    throw DataError("no checkpoint in {} is whole; restore one, or move them away to start over",
                    display_location(location_));
  }
  return std::nullopt;
}

void SaveFolder::check_replaceable(const std::string& name, std::string_view run_id) const {
  if (options_.overwrite || std::ranges::count(unreadable_, name, &Unreadable::name) > 0) return;
  const auto known = std::ranges::find(saved_, name, &SavedCheckpoint::name);
  const bool is_foreign = known == saved_.end() ? has_file(name, detail::manifest_file) ||
                                                      has_file(name, detail::model_file)
                                                : known->info.run_id != run_id;
  if (is_foreign) {
    throw DataError("{} is not this run's; move it away, or set save_overwrite",
                    display_location(join_location(location_, name)));
  }
}

void SaveFolder::add(const std::string& name, CheckpointInfo info, const NamedTensors& tensors) {
  check_replaceable(name, info.run_id);
  const auto has_the_name = [&](const auto& checkpoint) { return checkpoint.name == name; };
  std::vector<SavedCheckpoint> earlier = saved_by(info.run_id);
  std::erase_if(earlier, has_the_name);
  info.sequence = ++last_sequence_;
  info.permanent = options_.retention.is_permanent(earlier, info.saved_at);

  const std::string draft = shelf_->begin(name);
  try {
    write_checkpoint(draft, info, tensors);
  } catch (const Error& cause) {
    try {
      shelf_->abandon(name);
    } catch (const DataError& also) {
      throw DataError("{}; and then: {}", cause.what(), also.what());
    }
    throw;
  }
  shelf_->commit(name);

  std::erase_if(saved_, has_the_name);
  std::erase_if(unreadable_, has_the_name);
  info.hparams = std::string();
  saved_.push_back({name, info});
  tidy(info.run_id);
}

void SaveFolder::tidy(std::string_view run_id) {
  const std::vector<SavedCheckpoint> own = saved_by(run_id);
  if (own.empty()) return;
  if (!options_.latest.empty()) shelf_->point(options_.latest, own.back().name);
  const SavedCheckpoint* best = options_.retention.best(own);
  if (best != nullptr && !options_.best.empty()) shelf_->point(options_.best, best->name);
  for (const std::string& name : options_.retention.expired(own)) {
    shelf_->remove(name);
    std::erase_if(saved_, [&](const auto& checkpoint) { return checkpoint.name == name; });
  }
}

}  // namespace composer
