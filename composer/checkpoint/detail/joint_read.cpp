#include <composer/checkpoint/detail/joint_read.h>

#include <algorithm>
#include <exception>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <composer/checkpoint/detail/checkpoint_files.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/saved_shards.h>
#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/table_names.h>
#include <composer/checkpoint/detail/together.h>

namespace composer::detail {
namespace {

/// The marks before a rank's report of a failed read. Only damage lets an older checkpoint serve.
constexpr char damage_mark = 'd';
constexpr char failure_mark = 'f';
/// The marks before rank 0's order to read a checkpoint: whether to verify a share of all of it.
constexpr char with_verifying = 'v';
constexpr char without_verifying = 'r';

/// Whatever its dtype, since a process group knows only some.
at::Tensor bytes_of(const at::Tensor& contiguous) {
  return at::from_blob(contiguous.data_ptr(), {static_cast<int64_t>(contiguous.nbytes())},
                       at::kByte);
}

/// The model does not exist yet, so this goes by names and shapes. `join_rows` mends a wrong guess.
RowsByName rows_for(int rank, const Division& division, const Manifest& manifest) {
  RowsByName rows;
  if (division.degree == 1) return rows;
  for (const auto& [name, tensor] : manifest.tensors) {
    if (name.starts_with(table_learners_prefix)) continue;
    const bool follows_cut = name.starts_with(learners_prefix) ||
                             (division.cuts_weights && name.starts_with(algorithms_prefix));
    if (follows_cut && tensor.shape.size() > 1 && at::isFloatingType(tensor.dtype)) {
      rows[name] = share_of(tensor.shape.front(), rank % division.degree, division.degree);
    }
  }
  return rows;
}

DataError not_shared(const std::string& location) {
  return DataError(
      "{} is not the checkpoint that rank 0 sees there; with sharding or embedding tables, put it "
      "on a file system that all machines share, or in an object store",
      display_location(location));
}

/// A rank that sees another folder under that name must not report the real one as damaged.
std::unique_ptr<CheckpointFiles> open_same(const std::string& folder,
                                           const std::string& fingerprint) {
  try {
    auto files = std::make_unique<CheckpointFiles>(folder, read_manifest(folder), Progress());
    if (files->fingerprint() == fingerprint) return files;
  } catch (const DamagedCheckpoint&) {  // NOLINT(bugprone-empty-catch): the same error follows.
  }
  throw not_shared(folder);
}

/// A collective, which runs `read` on every rank. It throws on rank 0 if any has failed.
bool all_succeed(ProcessGroup& group, const std::function<void()>& read) {
  std::string report;
  std::exception_ptr own_error;
  try {
    read();
  } catch (const std::exception& error) {
    const bool is_damage = dynamic_cast<const DamagedCheckpoint*>(&error) != nullptr;
    report = fmt::format("{}{}", is_damage ? damage_mark : failure_mark, error.what());
    own_error = std::current_exception();
  }
  const std::vector<std::string> reports = group.gather_text(report);
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    if (reports[rank].empty()) continue;
    if (group.rank() > 0) return false;
    if (own_error) std::rethrow_exception(own_error);
    const std::string cause = reports[rank].substr(1);
    if (reports[rank].front() == damage_mark) throw DamagedCheckpoint("{}", cause);
    throw DataError("on rank {}, {}", rank, cause);
  }
  return true;
}

/// Rank 0's side of one attempt, to which the others answer in `follow`.
Checkpoint lead(ProcessGroup& group, const Division& division, const std::string& folder,
                const ReadOptions& options) {
  const auto files =
      std::make_shared<CheckpointFiles>(folder, read_manifest(folder), options.progress);
  const Manifest& manifest = files->manifest();
  const RowsByName rows = options.weights_only ? RowsByName() : rows_for(0, division, manifest);
  const bool verifies =
      options.verify && std::ranges::any_of(manifest.tensors, [&](const auto& item) {
        return is_deferred(options.defer, item.first, item.second.shape, item.second.dtype);
      });
  Checkpoint checkpoint;
  const auto read = [&] {
    checkpoint = read_folder(files, options, rows);
    checkpoint.degree = division.degree;
    if (verifies) files->verify(0, group.size());
  };
  if (rows.empty() && !verifies) {
    read();
  } else {
    const char mark = verifies ? with_verifying : without_verifying;
    from_first_rank(group,
                    [&] { return fmt::format("{}{} {}", mark, files->fingerprint(), folder); });
    all_succeed(group, read);
  }
  return checkpoint;
}

/// Reads this rank's rows of each checkpoint that rank 0 tries, and returns them by location.
std::map<std::string, Checkpoint> follow(ProcessGroup& group, const Division& division) {
  std::map<std::string, Checkpoint> tried;
  for (std::string order; !(order = from_first_rank(group, {})).empty();) {
    const size_t space = order.find(' ');
    const std::string folder = order.substr(space + 1);
    Checkpoint own{.degree = division.degree};
    const auto read = [&] {
      const auto files = open_same(folder, order.substr(1, space - 1));
      own.rows = rows_for(group.rank(), division, files->manifest());
      own.tensors = files->read_rows(own.rows);
      if (order.front() == with_verifying) files->verify(group.rank(), group.size());
    };
    if (all_succeed(group, read)) tried[display_location(folder)] = std::move(own);
  }
  return tried;
}

/// Lists the tensors that a checkpoint holds whole, or else has deferred, as a manifest can.
Manifest list_tensors(const Checkpoint& checkpoint, bool deferred) {
  const std::string file(state_file);
  Manifest list{.info = checkpoint.info.value_or(CheckpointInfo()), .files = {{file, {}}}};
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (checkpoint.rows.contains(name) || tensor.is_meta() != deferred) continue;
    const Manifest::Piece all{file, name, std::vector<int64_t>(tensor.dim()), tensor.sizes().vec()};
    list.tensors[name] = {tensor.scalar_type(), all.shape, {all}};
  }
  return list;
}

Manifest first_ranks_list(ProcessGroup& group, const Checkpoint& checkpoint, bool deferred) {
  const auto write = [&] { return manifest_text(list_tensors(checkpoint, deferred)); };
  return parse_manifest(from_first_rank(group, write), checkpoint.location);
}

/// Has the other ranks open what rank 0 has left in storage.
void spread_deferred(ProcessGroup& group, Checkpoint& checkpoint) {
  if (!group.any(checkpoint.storage != nullptr)) return;
  const Manifest list = first_ranks_list(group, checkpoint, /*deferred=*/true);
  const auto source = from_first_rank(group, [&] { return checkpoint.storage->location(); });
  const auto expected = from_first_rank(group, [&] { return checkpoint.storage->fingerprint(); });
  on_every_rank(group, [&] {
    if (group.rank() == 0) return;
    try {
      checkpoint.storage = read_checkpoint(source, {.defer = Deferral::all}).storage;
    } catch (const DataError& error) {
      throw DataError("{}; every rank reads its own parts of the embedding tables there",
                      error.what());
    }
    if (!checkpoint.storage || checkpoint.storage->fingerprint() != expected) {
      throw not_shared(source);
    }
    for (const auto& [name, listed] : list.tensors) {
      checkpoint.tensors[name] = stand_in(listed.shape, listed.dtype);
    }
  });
}

/// Gives the other ranks rank 0's info and whole tensors.
void spread(ProcessGroup& group, Checkpoint& checkpoint) {
  const Manifest list = first_ranks_list(group, checkpoint, /*deferred=*/false);
  if (group.any(checkpoint.info.has_value())) checkpoint.info = list.info;
  std::vector<Pending> transfers;
  for (const auto& [name, listed] : list.tensors) {
    at::Tensor& tensor = checkpoint.tensors[name];
    tensor = group.rank() == 0 ? tensor.contiguous() : staging_tensor(listed.shape, listed.dtype);
    if (tensor.numel() > 0) transfers.push_back(group.broadcast(bytes_of(tensor), 0));
  }
  for (Pending& transfer : transfers) transfer.wait();
}

}  // namespace

std::optional<Checkpoint> read_jointly(
    ProcessGroup& group, const Division& division,
    const std::function<std::optional<Checkpoint>(const JointReader&)>& choose) {
  const JointReader read = [&](const std::string& location, const ReadOptions& options) {
    return read_file_or_folder(location, options, [&](const std::string& folder) {
      return lead(group, division, folder, options);
    });
  };
  if (group.size() == 1) return choose(read);

  std::optional<Checkpoint> chosen;
  std::map<std::string, Checkpoint> tried;
  if (group.rank() == 0) {
    // Its empty result ends the others' `follow`.
    on_first_rank(group, [&] { chosen = choose(read); });
  } else {
    tried = follow(group, division);
  }
  const std::string location = group.broadcast_text(chosen ? chosen->location : "");
  if (location.empty()) return std::nullopt;
  if (!chosen) chosen = std::move(tried[location]);
  chosen->location = location;
  spread(group, *chosen);
  spread_deferred(group, *chosen);
  return chosen;
}

at::Tensor join_rows(ProcessGroup& group, int degree, const Share& rows, const at::Tensor& own) {
  std::vector<int64_t> shape = own.sizes().vec();
  shape.front() = rows.total;
  at::Tensor whole = staging_tensor(shape, own.scalar_type());
  whole.narrow(0, rows.begin, rows.size()).copy_(own);
  for (int rank = 0; rank < degree; ++rank) {
    const Share theirs = share_of(rows.total, rank, degree);
    const at::Tensor piece = whole.narrow(0, theirs.begin, theirs.size());
    if (piece.numel() > 0) group.broadcast(bytes_of(piece), rank).wait();
  }
  return whole;
}

}  // namespace composer::detail
