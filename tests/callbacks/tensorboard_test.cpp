// tests/interop has the real TensorBoard read these files. Here they are decoded field by field.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/callbacks/loggers/tensorboard.h>

#include <tests/callbacks/logger_runs.h>

#include <tests/support/test.h>

namespace composer::test::tensorboard_test {

namespace fs = std::filesystem;

namespace {

/// A field of a Protocol Buffers message, with the fields inside it.
struct Wire {
  uint64_t integer = 0;
  std::string bytes;

  std::vector<Wire> all(uint64_t wanted) const {
    std::vector<Wire> found;
    size_t at = 0;
    const auto varint = [&] {
      uint64_t value = 0;
      for (unsigned shift = 0;; shift += 7) {
        const auto byte = static_cast<uint8_t>(bytes.at(at++));
        value |= uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) return value;
      }
    };
    while (at < bytes.size()) {
      const uint64_t tag = varint();
      const uint64_t type = tag % 8;
      Wire field{.integer = type == 0 ? varint() : 0};
      const size_t size =
          type == 2 ? varint() : std::map<uint64_t, size_t>{{0, 0}, {1, 8}, {5, 4}}.at(type);
      field.bytes = bytes.substr(std::exchange(at, at + size), size);
      if (tag / 8 == wanted) found.push_back(field);
    }
    return found;
  }

  Wire operator[](uint64_t number) const {
    const auto found = all(number);
    return found.empty() ? Wire{} : found.back();
  }

  template <class T>
  T as() const {
    T value{};
    std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
    return value;
  }
};

uint32_t masked_crc32c(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ (crc % 2 == 1 ? 0x82f63b78U : 0U);
  }
  return std::rotr(~crc, 15) + 0xa282ead8;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

/// The values of each tag with their steps, after forgetting what each start says to forget.
std::map<std::string, std::multimap<uint64_t, Wire>> read_events(const fs::path& folder) {
  std::map<std::string, std::multimap<uint64_t, Wire>> series;
  for (const fs::path& file : files_in(folder)) {
    std::string rest = detail::read_file(file, 1 << 20);
    const auto take_checked = [&](size_t size) {
      Wire part{.bytes = rest.substr(0, size)};
      REQUIRE(Wire{.bytes = rest.substr(size, 4)}.as<uint32_t>() == masked_crc32c(part.bytes));
      rest.erase(0, size + 4);
      return part;
    };
    const auto next_event = [&] { return take_checked(take_checked(8).as<uint64_t>()); };
    REQUIRE(next_event()[3].bytes == "brain.Event:2");
    while (!rest.empty()) {
      const Wire event = next_event();
      const uint64_t step = event[2].integer;
      if (event[7][1].integer == 1) {
        for (auto& [tag, values] : series) values.erase(values.lower_bound(step), values.end());
      }
      for (const Wire& value : event[5].all(1)) series[value[1].bytes].emplace(step, value);
    }
  }
  return series;
}

std::vector<uint64_t> steps_of(const fs::path& folder, const std::string& tag) {
  auto series = read_events(folder);
  std::vector<uint64_t> steps;
  for (const auto& [step, value] : series[tag]) steps.push_back(step);
  return steps;
}

struct Events {
  TemporaryFolder run_folder;
  fs::path folder = run_folder / "tensorboard";

  TrainerOptions run(Time max_duration = 4_ba) const {
    TrainerOptions options =
        logged_run(max_duration, TensorBoardLogger::make({}, {run_folder.path()}));
    options.callbacks = {on(Event::before_forward, [](State& state) {
      state.log_image({"inputs", 3, 2, std::string(200, 'p')});
    })};
    return options;
  }
};

using Steps = std::vector<uint64_t>;

}  // namespace

TEST_CASE_FIXTURE(Events, "tensorboard writes scalars, images and typed hparams") {
  TrainerOptions options = run();
  options.config = "a: {rate: 0.5, fast: true, name: x, seed: 9007199254740993, unset: null}";
  options.callbacks.push_back(on(Event::batch_end, [](State& state) { state.log("bad\xff", 1); }));
  Trainer trainer(options);
  trainer.fit();

  auto series = read_events(folder);
  REQUIRE(series["loss/train/total"].contains(4));
  REQUIRE(series.contains("inputs"));
  REQUIRE(series.contains("_hparams_/session_start_info"));
  CHECK(series["loss/train/total"].find(4)->second[2].as<float>() == trainer.state().loss.read());
  CHECK(series.contains("bad\uFFFD"));
  const Wire image = series["inputs"].begin()->second[4];
  CHECK(std::pair(image[1].integer, image[2].integer) == std::pair<uint64_t, uint64_t>(2, 3));
  CHECK(image[4].bytes == std::string(200, 'p'));

  std::map<std::string, Wire> hparams;
  const Wire plugin = series["_hparams_/session_start_info"].begin()->second[9][1];
  for (const Wire& entry : plugin[2][3].all(1)) hparams[entry[1].bytes] = entry[2];
  CHECK(plugin[1].bytes == "hparams");
  CHECK(hparams.size() == 4);
  CHECK(hparams["a.rate"][2].as<double>() == 0.5);
  CHECK(hparams["a.fast"][4].integer == 1);
  CHECK(hparams["a.name"][3].bytes == "x");
  CHECK(hparams["a.seed"][3].bytes == "9007199254740993");
}

TEST_CASE_FIXTURE(Events, "after resumes, tensorboard shows each batch once") {
  const Saved saved = fit_and_save(run(), 2);
  // As if the clock had been set back since.
  fs::rename(files_in(folder).at(0), folder / "events.out.tfevents.4000000000.composer");
  resume(run(), saved);
  resume(run(5_ba), saved);
  CHECK(files_in(folder).size() == 3);
  CHECK(steps_of(folder, "loss/train/total") == Steps{1, 2, 3, 4, 5});
  CHECK(steps_of(folder, "inputs") == Steps{1, 2, 3, 4, 5});
}

TEST_CASE_FIXTURE(Events, "tensorboard keeps an earlier run of the same name apart") {
  Trainer(run()).fit();
  const Saved finished = fit_and_save(run(2_ba), 2);
  resume(run(2_ba), finished);
  CHECK(files_in(folder).size() == 1);
  CHECK(steps_of(folder, "loss/train/total") == Steps{1, 2});
  CHECK(steps_of(folder / "earlier.1", "loss/train/total") == Steps{1, 2, 3, 4});
}

TEST_CASE_FIXTURE(Events, "an evaluation alone does not touch the events of training") {
  Trainer(run()).fit();
  TrainerOptions options = run();
  options.val_data = toy_data(4);
  Trainer(options).eval();
  CHECK(files_in(folder).size() == 1);
  CHECK(steps_of(folder / "eval", "metrics/eval/Accuracy") == Steps{0});
}

TEST_CASE_FIXTURE(Events, "log_dir gets a folder for each run, and flush empties the buffer") {
  const auto logger = TensorBoardLogger::make({.log_dir = run_folder / "all"});
  Trainer trainer(logged_run(9_ba, logger));
  for (int i = 0; i < 3; ++i) trainer.step();
  logger->flush();
  CHECK(steps_of(run_folder / "all/toy", "loss/train/total") == Steps{1, 2, 3});
}

}  // namespace composer::test::tensorboard_test
