#include <composer/checkpoint/detail/save_folder.h>

#include <algorithm>
#include <array>
#include <exception>
#include <iterator>
#include <utility>

#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/portion.h>
#include <composer/checkpoint/detail/shelf.h>

namespace composer::detail {
namespace {

template <class Checkpoint>
void forget(std::vector<Checkpoint>& checkpoints, const std::string& name) {
  std::erase_if(checkpoints, [&](const Checkpoint& checkpoint) { return checkpoint.name == name; });
}

}  // namespace

SaveFolder::SaveFolder(std::string location, SaveFolderOptions options)
    : location_(std::move(location)),
      options_(std::move(options)),
      shelf_(is_url(location_) ? open_object_shelf(location_) : open_disk_shelf(location_)) {
  for (const std::string& name : shelf_->names()) {
    const bool is_pointer = name == options_.latest || name == best_pointer;
    if (!is_pointer && !name.starts_with('.')) examine(name);
  }
  std::ranges::sort(saved_, {}, [](const CheckpointInfo& checkpoint) {
    return std::pair(checkpoint.sequence, checkpoint.name);
  });
  if (!saved_.empty()) last_sequence_ = saved_.back().sequence;
}

SaveFolder::~SaveFolder() = default;

void SaveFolder::examine(const std::string& name) {
  try {
    CheckpointInfo info = read_manifest(join_location(location_, name)).info;
    // Under another name, it is a copy that somebody means to keep.
    if (info.name == name) remember(std::move(info));
  } catch (const DamagedCheckpoint& damage) {
    const bool has_manifest = has_file(name, manifest_file);
    // Other programs' folders may hold a manifest.json or a model.safetensors too.
    if (has_file(name, state_file) || (has_manifest && has_weights(name))) {
      damaged_.push_back({name, damage.what(), !has_manifest && is_url(location_)});
    }
  }
}

void SaveFolder::remember(CheckpointInfo info) {
  // Long runs leave thousands of checkpoints.
  info.hparams.clear();
  info.hparams.shrink_to_fit();
  saved_.push_back(std::move(info));
}

bool SaveFolder::has_file(const std::string& name, std::string_view file) const {
  const std::string location = join_location(join_location(location_, name), file);
  return store_for(location)->open(location, {}) != nullptr;
}

bool SaveFolder::has_weights(const std::string& name) const {
  return has_file(name, model_file) || has_file(name, file_of_rank(model_file, 0));
}

std::vector<CheckpointInfo> SaveFolder::saved_by(std::string_view run_id) const {
  std::vector<CheckpointInfo> own;
  std::ranges::copy_if(saved_, std::back_inserter(own),
                       [&](const auto& checkpoint) { return checkpoint.run_id == run_id; });
  return own;
}

std::optional<std::string> SaveFolder::first_damaged() const {
  const auto found = std::ranges::find(damaged_, false, &Damaged::was_cut_off);
  return found == damaged_.end() ? std::nullopt : std::optional(found->name);
}

std::optional<Checkpoint> SaveFolder::read_newest(std::string_view run_name,
                                                  const CheckpointReader& read,
                                                  const Notify& notify) {
  const auto report = [&](const Damaged& checkpoint) {
    notify(fmt::format("skipping the checkpoint {}: {}", checkpoint.name, checkpoint.reason));
  };
  std::ranges::for_each(damaged_, report);

  const auto last =
      std::ranges::find(saved_.rbegin(), saved_.rend(), run_name, &CheckpointInfo::run_name);
  auto candidates = saved_by(last == saved_.rend() ? "" : last->run_id);
  for (; !candidates.empty(); candidates.pop_back()) {
    const std::string& name = candidates.back().name;
    const std::string location = join_location(location_, name);
    if (candidates.back().weights_only) {
      throw DataError("{} holds only weights, so the run cannot resume; choose another folder",
                      display_location(location));
    }
    try {
      Checkpoint checkpoint = read(location);
      resumed_ = true;
      return checkpoint;
    } catch (const DamagedCheckpoint& damage) {
      forget(saved_, name);
      report(damaged_.emplace_back(Damaged{name, damage.what()}));
    }
  }
  check_nothing_is_lost();
  return std::nullopt;
}

// Starting afresh would pass over what might still be repaired or put back.
void SaveFolder::check_nothing_is_lost() const {
  if (first_damaged()) {
    throw DataError("no checkpoint in {} is whole; restore one, or move them away to start over",
                    display_location(location_));
  }
  if (const auto lost = shelf_->target(options_.latest); lost && saved_.empty()) {
    throw DataError(
        "{} points at {}, which is gone; put it back, or remove the pointer to start over",
        display_location(join_location(location_, options_.latest)), *lost);
  }
}

void SaveFolder::check_replaceable(const CheckpointInfo& info) const {
  const std::string& name = info.name;
  if (options_.overwrite || std::ranges::count(damaged_, name, &Damaged::name) > 0) return;
  const auto known = std::ranges::find(saved_, name, &CheckpointInfo::name);
  const bool is_foreign = known == saved_.end()
                              ? has_file(name, manifest_file) || has_weights(name)
                              : known->run_id != info.run_id && known->time.batch > 0;
  if (is_foreign) {
    throw DataError("{} is not this run's; move it away, or set save_overwrite",
                    display_location(join_location(location_, name)));
  }
}

void SaveFolder::add(CheckpointInfo info, const NamedTensors& tensors) {
  const std::string draft = begin(info);
  const Portion all{tensors};
  Manifest manifest;
  try {
    manifest = make_manifest(info, all, std::array{write_portion(draft, all)});
  } catch (const std::exception&) {
    abandon(info.name);
    throw;
  }
  commit(draft, manifest);
}

std::string SaveFolder::begin(CheckpointInfo& info) {
  check_replaceable(info);
  std::vector<CheckpointInfo> earlier = saved_by(info.run_id);
  forget(earlier, info.name);
  info.sequence = ++last_sequence_;
  info.permanent = options_.retention.is_permanent(earlier, info.saved_at);
  if (options_.retention.permanent_seconds && !earlier.empty() &&
      info.saved_at < earlier.back().saved_at) {
    notices_.emplace_back("the clock has gone back, which delays the next permanent checkpoint");
  }
  return shelf_->begin(info.name);
}

void SaveFolder::abandon(const std::string& name) {
  clean_up([&] { shelf_->abandon(name); });
}

void SaveFolder::commit(const std::string& draft, const Manifest& manifest) {
  const CheckpointInfo& info = manifest.info;
  try {
    write_manifest(draft, manifest);
  } catch (const std::exception&) {
    abandon(info.name);
    throw;
  }
  shelf_->commit(info.name);

  forget(saved_, info.name);
  forget(damaged_, info.name);
  remember(info);
  tidy(info.run_id);
}

void SaveFolder::tidy(std::string_view run_id) {
  const std::vector<CheckpointInfo> own = saved_by(run_id);
  if (own.empty()) return;
  if (!options_.latest.empty()) shelf_->point(options_.latest, own.back().name);
  if (const CheckpointInfo* best = options_.retention.best(own)) {
    shelf_->point(std::string(best_pointer), best->name);
  }
  if (std::exchange(resumed_, false)) {
    for (const Damaged& damaged : damaged_) clean_up([&] { shelf_->set_aside(damaged.name); });
  }
  for (const std::string& name : options_.retention.expired(own)) {
    // An earlier start of this run may have been told to keep the best.
    if (name == shelf_->target(std::string(best_pointer))) continue;
    clean_up([&] { shelf_->remove(name); });
    forget(saved_, name);
  }
}

// What merely takes up room is not worth a run.
void SaveFolder::clean_up(const std::function<void()>& action) {
  try {
    action();
  } catch (const DataError& error) {
    notices_.push_back(fmt::format("{}; it stays", error.what()));
  }
}

}  // namespace composer::detail
