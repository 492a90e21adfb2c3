#include <composer/trainer/detail/mesh.h>

#include <memory>

#include <composer/base/error.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/trainer/detail/gradient_sync.h>
#include <composer/trainer/detail/input_mapping.h>
#include <composer/trainer/detail/rank_count.h>

namespace composer::detail {
namespace {

void check_filled(const MeshHparams& mesh, int ranks) {
  if (!mesh.data && ranks % mesh.model != 0) {
    throw ConfigError(
        "parallelism.mesh: model {0} needs a multiple of {0} ranks, but the run has {1}; pass -n "
        "{0}, or change the mesh",
        mesh.model, ranks);
  }
  if (const int needed = mesh.data.value_or(ranks / mesh.model) * mesh.model; needed != ranks) {
    throw ConfigError(
        "parallelism.mesh: data {0} x model {1} is {2}, but the run has {3} rank{4}; pass -n {2}, "
        "or change the mesh",
        *mesh.data, mesh.model, needed, ranks, ranks == 1 ? "" : "s");
  }
}

}  // namespace

void check_mesh_rules(const TrainerHparams& hparams) {
  const bool splits_model = hparams.parallelism->mesh.model > 1;
  if (splits_model && shrinks_on_demand(hparams)) {
    throw ConfigError(
        "a model axis cannot go with auto microbatches, since one rank cannot leave a pass without "
        "the others; give grad_accum or device_train_microbatch_size as a number");
  }
  if (!is_on(hparams.sharding)) return;
  if (splits_model) {
    throw ConfigError("a model axis cannot go with sharding; remove one, or set mesh.model to 1");
  }
  if (!InputMapping::of(*hparams.parallelism).splits_batch) {
    throw ConfigError(
        "sharding needs the batch to be split; set inputs_split_mapping, as in {{map_2d: [data, "
        "none]}}, or remove parallelism");
  }
}

int count_batch_shares(const TrainerHparams& hparams, int ranks) {
  if (!hparams.parallelism) return ranks;
  const MeshHparams& mesh = hparams.parallelism->mesh;
  check_filled(mesh, ranks);
  return InputMapping::of(*hparams.parallelism).splits_batch ? ranks / mesh.model : 1;
}

void form_data_axis(State& state, const TrainerHparams& hparams) {
  if (!hparams.parallelism) return;
  ProcessGroup& all = *state.process_group;
  const MeshHparams& mesh = hparams.parallelism->mesh;
  // A trained run's own file is to serve for evaluation and prediction as it is.
  if (!state.train_data && all.size() == 1) {
    if (mesh.model > 1 || mesh.data > 1) state.notice("parallelism has no effect on one rank");
    return;
  }
  const int shares = count_batch_shares(hparams, all.size());
  if (shares == all.size()) return;
  state.data_axis =
      shares > 1 ? all.split(all.rank() % mesh.model) : std::make_shared<SingleProcess>();
}

}  // namespace composer::detail
