#include <array>
#include <chrono>
#include <csignal>
#include <set>
#include <thread>

#include <fmt/ranges.h>
#include <sys/resource.h>

#include <composer/base/detail/files.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/trainer/detail/starting_point.h>

#include <tests/callbacks/ranked_runs.h>
#include <tests/callbacks/saving.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::ranked_checkpoints_test {

using doctest::Contains;
namespace fs = std::filesystem;

namespace {

using Names = std::set<std::string>;

/// Saves after batches 3, 6 and 7, under Composer's names.
TrainerOptions saving(TrainerOptions options, const fs::path& folder,
                      CheckpointSaverHparams hparams = {.save_interval = 3_ba}) {
  hparams.folder = folder;
  hparams.filename = "ba{batch}-rank{rank}";
  options.callbacks.push_back(CheckpointSaver::make(hparams));
  options.hparams.load.autoresume = true;
  return options;
}

/// Apart from clock readings.
void check_close(const NamedTensors& found, const NamedTensors& expected, double tolerance) {
  CHECK(found.size() == expected.size());
  for (const auto& item : expected) {
    CAPTURE(item.first);
    if (item.first.ends_with("_seconds")) continue;
    const at::Tensor& tensor = found.at(item.first);
    REQUIRE(tensor.sizes() == item.second.sizes());
    CHECK(tensor.allclose(item.second, tolerance, tolerance / 10, /*equal_nan=*/true));
  }
}

std::string notices_of(const Recorder& recorder) {
  return fmt::to_string(fmt::join(recorder.notices, "\n"));
}

std::vector<ShardingHparams> layouts_for(int ranks) {
  if (ranks == 1) return {{.stage = 0}};
  if (ranks == 2) return {{.stage = 0}, {.stage = 1}, {.stage = 3}};
  if (ranks == 3) return {{.stage = 2}, {.stage = 3}};
  return {{.stage = 3}, {.stage = 1, .degree = 2}, {.stage = 3, .degree = 2}};
}

std::string name_of(int ranks, const ShardingHparams& layout) {
  return fmt::format("ranks{}-stage{}-degree{}", ranks, layout.stage,
                     layout.degree.value_or(ranks));
}

void resume_from(const std::string& source, bool same_ranks, const Group& group,
                 const ShardingHparams& layout) {
  const std::string name = source + "-to-" + name_of(group ? group->size() : 1, layout);
  CAPTURE(name);
  TrainerOptions options =
      saving(ranked_run(group, layout), shared_folder() / name, {.save_interval = 0_ba});
  options.hparams.load.load_path = shared_folder() / source / "ba3-rank{rank}";
  const auto recorder = std::make_shared<Recorder>();
  options.loggers = {recorder};
  Trainer(options).fit();
  if (group && group->rank() > 0) return;
  CHECK(recorder->values("loss/train/total").size() == 4);
  CHECK((notices_of(*recorder) == Contains("random streams")) == !same_ranks);
}

/// Saves in each of this group's layouts. Then they take turns to go on from every layout so far.
void save_and_resume(const Group& group) {
  const int ranks = group ? group->size() : 1;
  const std::vector<ShardingHparams> layouts = layouts_for(ranks);
  for (const ShardingHparams& layout : layouts) {
    Trainer(saving(ranked_run(group, layout), shared_folder() / name_of(ranks, layout))).fit();
  }
  for (int before = 2; before <= (group ? ranks : 4); ++before) {
    for (size_t turn = 1; const ShardingHparams& old : layouts_for(before)) {
      resume_from(name_of(before, old), before == ranks, group, layouts[turn++ % layouts.size()]);
    }
  }
}

void check_exact_restarts(const Group& group, const ShardingHparams& layout) {
  const fs::path folder = shared_folder() / "exact" / name_of(group->size(), layout);
  Trainer straight(ranked_run(group, layout, 0.3));
  straight.fit();
  for (const int batch : {2, 5, 7})
    train_until(saving(ranked_run(group, layout, 0.3), folder), batch);
  const Trainer resumed(saving(ranked_run(group, layout, 0.3), folder));
  check_close(resumed.save_state(), straight.save_state(), 0);
}

/// Makes this process's writes fail as on a full disk, and calls the handler when one does.
void limit_file_size(rlim_t bytes, void (*handler)(int)) {
  static_cast<void>(std::signal(SIGXFSZ, handler));
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

void check_settled_alike(const Group& group) {
  TrainerOptions options = ranked_run(group, {});
  options.hparams.seed.reset();
  options.hparams.run_name.reset();
  const Trainer trainer(options);
  const State& state = trainer.state();
  const std::string facts = fmt::format("{} {} {}", state.seed, state.run_name, state.run_id);
  CHECK(facts == group->broadcast_text(facts));
}

void check_reads_only_its_rows(const Group& group) {
  const fs::path folder = shared_folder() / "rows";
  train_until(saving(ranked_run(group, {.stage = 0}), folder), 2);
  TrainerOptions options = saving(ranked_run(group, {.stage = 3}), folder);
  options.hparams.seed.reset();
  detail::settle_start(options);
  CHECK(options.hparams.seed == 1);
  const NamedTensors all = detail::read_checkpoint(folder).tensors;
  const NamedTensors& own = options.starting_point->checkpoint->tensors;
  const int64_t first = std::array{0, 3, 5, 7}[group->rank()];
  const int64_t end = std::array{0, 3, 5, 7}[group->rank() + 1];
  for (const char* name :
       {"learners/adamw/0/wide.weight/exp_avg", "algorithms/ema/0/wide.weight/live"}) {
    CHECK(own.at(name).equal(all.at(name).slice(0, first, end)));
  }
  CHECK(own.at("model/wide.weight").equal(all.at("model/wide.weight")));
}

void check_damaged_shard(const Group& group) {
  const fs::path folder = shared_folder() / "damaged";
  Trainer(saving(ranked_run(group, {}), folder)).fit();
  if (group->rank() == 0) {
    const fs::path file = folder / "ba7-rank0/state-rank2.safetensors";
    std::string bytes = detail::read_file(file, 1 << 20);
    bytes.back() ^= 1;
    detail::write_file(file, bytes);
  }
  TrainerOptions options = ranked_run(group, {});
  options.hparams.load.load_path = folder;
  CHECK_FAILS(Error, "state-rank2.safetensors is damaged", Trainer(options));
  CHECK(Trainer(saving(ranked_run(group, {}), folder)).state().timestamp.batch == 6);
  CHECK(exists(folder / "ba7-rank0.damaged"));
}

void check_full_disk(const Group& group) {
  const fs::path folder = shared_folder() / "full";
  train_until(saving(ranked_run(group, {}), folder), 2);
  Trainer trainer(
      saving(ranked_run(group, {}), folder, {.save_interval = 3_ba, .num_checkpoints_to_keep = 1}));
  std::string cause;
  if (group->rank() == 1) limit_file_size(100, SIG_IGN);
  try {
    trainer.fit();
  } catch (const Error& error) {
    cause = error.what();
  }
  limit_file_size(RLIM_INFINITY, SIG_DFL);
  CHECK(cause == Contains("state-rank1.safetensors: File too large"));
  CHECK(cause.starts_with("rank 1 failed") == (group->rank() != 1));
  group->barrier();
  CHECK(names_in(folder) == Names{".lock", "ba2-rank0", "latest"});
}

void check_decisions(const Group& group) {
  const fs::path folder = shared_folder() / "decisions";
  CheckpointSaverHparams hparams{.save_interval = 1_sec, .best_metric = "CrossEntropy"};
  hparams.best_comp = Comparison::greater;
  // Only one rank has no room for a copy, and only one is slow.
  if (group->rank() == 2) hparams.snapshot_limit = ByteSize{0};
  TrainerOptions options = saving(ranked_run(group, {.stage = 3}), folder, hparams);
  options.callbacks.push_back(on(Event::batch_start, [&](State& state) {
    if (state.timestamp.batch != 1 || group->rank() != 1) return;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }));
  train_until(std::move(options), 6);
  CHECK(exists(folder / "ba2-rank0"));
  CHECK(fs::read_symlink(folder / "best") == "ba5-rank0");

  // Going back is a fork, whose new id all ranks must have.
  hparams.overwrite = true;
  options = saving(ranked_run(group, {.stage = 3}), folder, hparams);
  options.hparams.load = {.load_path = folder / "ba2-rank0"};
  const Trainer fork(options);
  CHECK(fork.state().run_id != detail::read_manifest(folder / "latest").info.run_id);
  CHECK(fork.state().run_id == group->broadcast_text(fork.state().run_id));
}

/// Each rank is in a folder of its own, as on machines that share no disk.
void check_separate_disks(const Group& group) {
  const fs::path home = shared_folder() / fmt::format("machine{}", group->rank());
  detail::create_folder(home);
  fs::current_path(home);
  const auto run = [&](int stage) { return saving(ranked_run(group, {.stage = stage}), "saved"); };
  CHECK_FAILS(ConfigError, "rank 1 does not see rank 0's saved", Trainer(run(1)));

  train_until(run(0), 4);
  CHECK(trained_weights(run(0)).equal(trained_weights(ranked_run(group, {.stage = 0}))));
  CHECK(names_in(home).empty() == (group->rank() > 0));
  CHECK_FAILS(Error, "is not the checkpoint that rank 0 sees", Trainer(run(1)));
  if (group->rank() == 0) CHECK(fs::read_symlink("saved/latest") == "ba7-rank0");
}

}  // namespace

TEST_CASE("a checkpoint resumes at any rank count and stage") {
  on_ranks(2, [](const Group& group) {
    save_and_resume(group);
    check_exact_restarts(group, {.stage = 0});
  });
  on_ranks(3, [](const Group& group) {
    save_and_resume(group);
    check_exact_restarts(group, {.stage = 2});
  });
  on_ranks(4, [](const Group& group) {
    save_and_resume(group);
    check_exact_restarts(group, {.stage = 3, .degree = 2});
  });
  save_and_resume(nullptr);

  Trainer alone(ranked_run(nullptr, {}));
  alone.fit();
  const fs::path root = shared_folder();
  for (const std::string& name : names_in(root)) {
    CAPTURE(name);
    if (name != "exact")
      check_close(detail::read_checkpoint(root / name).tensors, alone.save_state(), 1e-4);
  }

  CHECK(names_in(root / "ranks2-stage0-degree2/latest") ==
        Names{"manifest.json", "model.safetensors", "state.safetensors"});
  CHECK(names_in(root / "ranks4-stage3-degree2/latest") ==
        Names{"manifest.json", "model-rank0.safetensors", "model-rank1.safetensors",
              "state.safetensors", "state-rank0.safetensors", "state-rank1.safetensors"});
  check_close(read_safetensors(root / "ranks3-stage2-degree3/latest/model.safetensors"),
              alone.state().model->save_state(), 1e-4);
}

TEST_CASE("ranks agree on what to load and when to save, whatever one of them meets") {
  on_ranks(3, [](const Group& group) {
    check_settled_alike(group);
    check_reads_only_its_rows(group);
    check_damaged_shard(group);
    check_full_disk(group);
    check_decisions(group);
    check_separate_disks(group);
  });
}

TEST_CASE("a rank that dies while it writes leaves latest whole, and the next run clears up") {
  const fs::path folder = shared_folder();
  const CheckpointSaverHparams keep_one{.save_interval = 3_ba, .num_checkpoints_to_keep = 1};
  on_ranks(2, [&](const Group& group) {
    train_until(saving(ranked_run(group, {.stage = 3}), folder, keep_one), 2);
    Trainer trainer(saving(ranked_run(group, {.stage = 3}), folder, keep_one));
    // With a status of 0, so that the other rank is left to find out for itself.
    if (group->rank() == 1) limit_file_size(100, [](int /*signal*/) { std::_Exit(0); });
    try {
      trainer.fit();
    } catch (const RankError&) {
      trainer.close();
      std::_Exit(0);
    }
    FAIL("the run went on without rank 1");
  });
  CHECK(detail::read_checkpoint(folder / "latest").info->time.batch == 2);
  const at::Tensor resumed = trained_weights(saving(ranked_run(nullptr, {}), folder, keep_one));
  CHECK(resumed.allclose(trained_weights(ranked_run(nullptr, {})), 1e-4, 1e-5));
  CHECK(names_in(folder) == Names{".lock", "ba7-rank0", "latest"});
}

}  // namespace composer::test::ranked_checkpoints_test
