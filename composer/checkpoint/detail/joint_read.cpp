#include <composer/checkpoint/detail/joint_read.h>

#include <exception>
#include <map>
#include <utility>
#include <vector>

#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/checkpoint/detail/read_rows.h>
#include <composer/checkpoint/detail/saved_shards.h>
#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/together.h>

namespace composer::detail {
namespace {

/// The marks before a rank's report of a failed read. Only damage lets an older checkpoint serve.
constexpr char damaged = 'd';
constexpr char failed = 'f';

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
    const bool follows_cut = name.starts_with(learners_prefix) ||
                             (division.cuts_weights && name.starts_with(algorithms_prefix));
    if (follows_cut && tensor.shape.size() > 1 && at::isFloatingType(tensor.dtype)) {
      rows[name] = share_of(tensor.shape.front(), rank % division.degree, division.degree);
    }
  }
  return rows;
}

std::string fingerprint(const Manifest& manifest) { return checksum_text(manifest_text(manifest)); }

/// A rank that sees another folder under that name must not report the real one as damaged.
Manifest read_same_manifest(const std::string& folder, const std::string& expected) {
  try {
    Manifest manifest = read_manifest(folder);
    if (fingerprint(manifest) == expected) return manifest;
  } catch (const DamagedCheckpoint&) {  // NOLINT(bugprone-empty-catch): the same error follows.
  }
  throw DataError(
      "{} is not the checkpoint that rank 0 sees there; with sharding, put it on a file system "
      "that all machines share, or in an object store",
      display_location(folder));
}

/// A collective, which runs `read` on every rank. It throws on rank 0 if any has failed.
bool all_succeed(ProcessGroup& group, const std::function<void()>& read) {
  std::string report;
  std::exception_ptr own_error;
  try {
    read();
  } catch (const std::exception& error) {
    const bool is_damage = dynamic_cast<const DamagedCheckpoint*>(&error) != nullptr;
    report = fmt::format("{}{}", is_damage ? damaged : failed, error.what());
    own_error = std::current_exception();
  }
  const std::vector<std::string> reports = group.gather_text(report);
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    if (reports[rank].empty()) continue;
    if (group.rank() > 0) return false;
    if (own_error) std::rethrow_exception(own_error);
    const std::string cause = reports[rank].substr(1);
    if (reports[rank].front() == damaged) throw DamagedCheckpoint("{}", cause);
    throw DataError("on rank {}, {}", rank, cause);
  }
  return true;
}

/// Rank 0's side of one attempt, to which the others answer in `follow`.
Checkpoint lead(ProcessGroup& group, const Division& division, const std::string& folder,
                const ReadOptions& options) {
  const Manifest manifest = read_manifest(folder);
  Checkpoint checkpoint{display_location(folder), manifest.info};
  checkpoint.degree = division.degree;
  if (!options.weights_only) checkpoint.rows = rows_for(0, division, manifest);
  RowsByName wanted = checkpoint.rows;
  for (const auto& [name, tensor] : manifest.tensors) {
    if (options.weights_only && !name.starts_with(model_prefix)) continue;
    wanted.try_emplace(name, all_rows(tensor.shape));
  }
  const auto read = [&] {
    checkpoint.tensors = read_rows(folder, manifest, wanted, options.progress);
  };
  if (checkpoint.rows.empty()) {
    read();
  } else {
    from_first_rank(group, [&] { return fmt::format("{} {}", fingerprint(manifest), folder); });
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
      const Manifest manifest = read_same_manifest(folder, order.substr(0, space));
      own.rows = rows_for(group.rank(), division, manifest);
      own.tensors = read_rows(folder, manifest, own.rows, {});
    };
    if (all_succeed(group, read)) tried[display_location(folder)] = std::move(own);
  }
  return tried;
}

/// Lists the tensors that a checkpoint holds whole, as a manifest can.
Manifest list_whole(const Checkpoint& checkpoint) {
  const std::string file(state_file);
  Manifest list{.info = checkpoint.info.value_or(CheckpointInfo()), .files = {{file, {}}}};
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (checkpoint.rows.contains(name)) continue;
    const Manifest::Piece all{file, name, std::vector<int64_t>(tensor.dim()), tensor.sizes().vec()};
    list.tensors[name] = {tensor.scalar_type(), all.shape, {all}};
  }
  return list;
}

/// Gives the other ranks rank 0's info and whole tensors.
void spread(ProcessGroup& group, Checkpoint& checkpoint) {
  const Manifest list =
      parse_manifest(from_first_rank(group, [&] { return manifest_text(list_whole(checkpoint)); }),
                     checkpoint.location);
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
    return read_file_or_folder(location, options.progress, [&](const std::string& folder) {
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
