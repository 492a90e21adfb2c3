#include <csignal>
#include <set>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <sys/resource.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/checkpoint/detail/save_folder.h>

#include <tests/support/test.h>

namespace composer::test::save_folder_test {

namespace fs = std::filesystem;

namespace {

using Names = std::set<std::string>;

struct Saving : TemporaryFolder {
  detail::SaveFolderOptions options{.retention = {.newest = 2}};
  std::vector<std::string> notices;

  /// Opens the folder anew each time, as a restarted run does.
  void save(int64_t batch, detail::CheckpointInfo info = {.run_id = "ours"},
            int64_t size = 4) const {
    info.name = std::to_string(batch);
    info.run_name = info.run_id;
    info.time.batch = batch;
    detail::SaveFolder(path(), options)
        .add(info, {{"model/w", at::full({size}, batch)}, {"time/batch", at::full({}, batch)}});
  }

  int64_t resumed_batch() {
    const auto read = [](const std::string& location) { return detail::read_checkpoint(location); };
    const auto checkpoint =
        detail::SaveFolder(path(), options).read_newest("ours", read, [&](std::string_view text) {
          notices.emplace_back(text);
        });
    return checkpoint ? checkpoint->tensors.at("model/w")[0].item<int64_t>() : 0;
  }

  Names names() const {
    Names found;
    for (const auto& entry : fs::directory_iterator(path())) found.insert(entry.path().filename());
    std::erase_if(found, [](const auto& name) { return name == ".lock" || name == "latest"; });
    return found;
  }
  std::string latest() const { return fs::read_symlink(path() / "latest"); }
};

/// Makes writes fail as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace

TEST_CASE_FIXTURE(Saving, "the newest are kept by their order of saving, across restarts") {
  for (const int batch : {8, 9, 10, 11}) {
    save(batch);
    for (const auto& entry : fs::recursive_directory_iterator(path())) {
      fs::last_write_time(entry, fs::file_time_type());
    }
  }
  CHECK(names() == Names{"10", "11"});
  CHECK(latest() == "11");
  CHECK(detail::read_checkpoint(path()).info.value().time.batch == 11);
}

TEST_CASE_FIXTURE(Saving, "one is kept for good at each interval, as in Pax") {
  options.retention.permanent_seconds = 2 * 3600;
  for (int64_t hour = 0; hour <= 9; ++hour) {
    save(hour * 1000, {.run_id = "ours", .saved_at = hour * 3600});
    if (hour == 3) CHECK(names() == Names{"0", "2000", "3000"});
  }
  CHECK(names() == Names{"0", "2000", "4000", "6000", "8000", "9000"});

  // The clock goes back.
  for (const int batch : {9001, 9002, 9003}) save(batch, {.run_id = "ours", .saved_at = 5});
  CHECK(names() == Names{"0", "2000", "4000", "6000", "8000", "9002", "9003"});
}

TEST_CASE_FIXTURE(Saving, "the best survives rotation and restarts, as does the latest") {
  options.retention = {.newest = 1, .best_score = "loss", .lower_is_better = true};
  int batch = 0;
  for (const double loss : {3, 1, 1, 2})
    save(++batch, {.run_id = "ours", .scores = {{"loss", loss}}});
  save(5);
  CHECK(names() == Names{"2", "5", "best"});
  CHECK(fs::read_symlink(path() / "best") == "2");
  options.retention = {.newest = 1};
  save(6);
  CHECK(names() == Names{"2", "6", "best"});
}

TEST_CASE_FIXTURE(Saving, "only the run's own files are ever deleted") {
  save(100, {.run_id = "theirs"});
  write("notes.txt", "mine");
  write("3/model.safetensors", "another program's");
  save(1);
  write("1/notes.txt", "mine too");
  save(2);
  CHECK_FAILS(DataError, "is not this run's", save(3));
  CHECK_FAILS(DataError, "is not this run's", save(100));
  save(4);
  save(5);
  CHECK(names() == Names{"1", "3", "4", "5", "100", "notes.txt"});
  CHECK(detail::store_for(path())->list(path() / "1") == std::vector<std::string>{"notes.txt"});
  CHECK(resumed_batch() == 5);
  CHECK(notices.empty());

  options.overwrite = true;
  write("100/notes.txt", "still mine");
  save(100);
  CHECK(detail::read_checkpoint(path() / "100").info.value().run_id == "ours");
  CHECK(detail::read_file(path() / "100/notes.txt", 99) == "still mine");
}

TEST_CASE_FIXTURE(Saving, "a checkpoint that is copied or renamed is the user's") {
  save(1);
  save(2);
  fs::rename(path() / "1", path() / "kept");
  fs::copy(path() / "2", path() / "paper");
  // As `scp -r` leaves it.
  fs::remove(path() / "latest");
  fs::copy(path() / "2", path() / "latest");
  for (const int batch : {3, 4, 5}) save(batch);
  CHECK(names() == Names{"4", "5", "kept", "latest.copy", "paper"});
}

TEST_CASE_FIXTURE(Saving, "another run's checkpoints are not resumed, and linked ones are") {
  save(7, {.run_id = "theirs"});
  CHECK(resumed_batch() == 0);
  save(1);
  save(8, {.run_id = "theirs"});
  const TemporaryFolder elsewhere;
  fs::rename(path() / "1", elsewhere / "1");
  fs::create_symlink(elsewhere / "1", path() / "1");
  CHECK(resumed_batch() == 1);
}

TEST_CASE_FIXTURE(Saving, "the last checkpoint before a divergence stays") {
  save(1);
  save(2);
  for (const int batch : {3, 4, 5}) save(batch, {.run_id = "ours", .diverged = true});
  CHECK(names() == Names{"2", "4", "5"});
}

TEST_CASE_FIXTURE(Saving, "what a kill leaves behind is cleared, or put back") {
  save(1);
  save(2);
  write(".3.composer-draft/model.safetensors.77-0.tmp", "half");
  fs::create_symlink("3", path() / ".latest.composer-draft");
  fs::rename(path() / "2", path() / ".2.composer-replaced");
  CHECK(resumed_batch() == 2);
  CHECK(names() == Names{"1", "2"});
  CHECK(notices.empty());
}

TEST_CASE_FIXTURE(Saving, "a damaged newest checkpoint gives a warning and the one before") {
  save(1);
  save(2);
  SUBCASE("cut short") { fs::resize_file(path() / "2/state.safetensors", 20); }
  SUBCASE("without a manifest") { fs::remove(path() / "2/manifest.json"); }
  SUBCASE("with half a manifest") { fs::resize_file(path() / "2/manifest.json", 20); }
  CHECK(resumed_batch() == 1);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].starts_with("skipping the checkpoint 2: "));
  save(2);
  CHECK(resumed_batch() == 2);
}

TEST_CASE_FIXTURE(Saving, "a run does not start over on top of damaged checkpoints") {
  CHECK(resumed_batch() == 0);
  save(1);
  SUBCASE("emptied") { write("1/model.safetensors", ""); }
  SUBCASE("without a manifest") { fs::remove(path() / "1/manifest.json"); }
  CHECK_FAILS(DataError, "is whole; restore one, or move them away", resumed_batch());
  fs::remove_all(path() / "1");
  CHECK_FAILS(DataError, "points at 1, which is gone", resumed_batch());
}

TEST_CASE_FIXTURE(Saving, "a failed write names the path and cause, and loses nothing") {
  save(1);
  save(2);
  for (const int batch : {2, 3}) {
    std::string message;
    try {
      const FileSizeLimit limit(100'000);
      save(batch, {.run_id = "ours"}, 1'000'000);
    } catch (const DataError& error) {
      message = error.what();
    }
    CHECK(message.starts_with("cannot write " + path().string()));
    CHECK(message.ends_with("model.safetensors: File too large"));
    CHECK(names() == Names{"1", "2"});
    CHECK(latest() == "2");
    CHECK(resumed_batch() == 2);
  }
  CHECK_FAILS(DataError, "Not a directory",
              detail::SaveFolder(write("file", "") / "inside", options));
}

TEST_CASE_FIXTURE(Saving, "two runs cannot have one folder") {
  detail::SaveFolder first(path(), options);
  CHECK_FAILS(DataError, "another run is saving to", save(1));
  fs::remove_all(path());
  const detail::SaveFolder second(path(), options);
  CHECK_FAILS(DataError, "another run is saving to", first.add({.name = "1"}, {}));
}

TEST_CASE_FIXTURE(Saving, "a pointer may be a small file, as in a copy from an object store") {
  save(1);
  fs::remove(path() / "latest");
  write("latest", "composer checkpoint: 1\r\n");
  CHECK(detail::find_checkpoint(path() / "latest") == (path() / "1").string());
  save(2);
  CHECK(latest() == "2");
  fs::remove(path() / "latest");
  write("latest", "somebody's text");
  CHECK_FAILS(DataError, "something else has that name", save(3));
}

}  // namespace composer::test::save_folder_test
