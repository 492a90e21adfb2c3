#include <algorithm>
#include <functional>
#include <string>

#include <ATen/ATen.h>
#include <crc32c/crc32c.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/manifest.h>
#include <composer/checkpoint/detail/snapshot.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/support/test.h>

namespace composer::test::checkpoint_test {
namespace {

struct Saved : TemporaryFolder {
  detail::CheckpointInfo info{.run_name = "a \"run\"",
                              .run_id = "id",
                              .seed = 4'000'000'000,
                              .time = {.epoch = 1, .batch = 7, .sample = 28, .total_seconds = 0.1},
                              .hparams = "seed: 3\n",
                              .scores = {{"metrics/eval/Accuracy", 1.0 / 3}},
                              .saved_at = 1'700'000'000,
                              .sequence = 2,
                              .permanent = true};
  NamedTensors tensors{{"model/w", at::arange(12, at::kFloat).view({3, 4}).t()},
                       {"model/empty", at::zeros({0, 2}, at::kBFloat16)},
                       {"time/batch", at::scalar_tensor(7, at::kLong)}};

  Saved() { detail::write_checkpoint(path(), info, tensors); }

  std::string read(std::string_view name) const { return detail::read_file(*this / name, 1 << 20); }

  void edit_manifest(const std::function<void(detail::Manifest&)>& edit) const {
    detail::Manifest manifest = detail::read_manifest(path());
    edit(manifest);
    write("manifest.json", detail::manifest_text(manifest));
  }
};

bool same(const NamedTensors& a, const NamedTensors& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.dtype() == y.second.dtype() && x.second.equal(y.second);
  });
}

}  // namespace

TEST_CASE_FIXTURE(Saved, "a checkpoint reads back, and its model is a plain safetensors file") {
  const detail::Checkpoint checkpoint = detail::read_checkpoint(path());
  CHECK(checkpoint.info == info);
  CHECK(same(checkpoint.tensors, tensors));
  CHECK(same(read_safetensors(path() / "model.safetensors"),
             detail::tensors_under("model/", tensors)));
  CHECK(detail::read_checkpoint(path(), {.weights_only = true}).tensors.size() == 2);

  const auto manifest = nlohmann::json::parse(read("manifest.json"));
  CHECK(manifest["format_version"] == 1);
  CHECK(manifest["files"]["model.safetensors"]["crc32c"] ==
        fmt::format("{:08x}", crc32c::Crc32c(read("model.safetensors"))));
}

TEST_CASE_FIXTURE(Saved, "a change to any byte, a cut, and a missing file are all caught") {
  for (const char* name : {"model.safetensors", "state.safetensors", "manifest.json"}) {
    CAPTURE(name);
    const std::string whole = read(name);
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string changed = whole;
      changed[i] ^= 1;
      write(name, changed);
      CHECK_FAILS(detail::DamagedCheckpoint, name, detail::read_checkpoint(path()));
    }
    write(name, whole.substr(0, whole.size() - 3));
    CHECK_FAILS(detail::DamagedCheckpoint, name, detail::read_checkpoint(path()));
    std::filesystem::remove(path() / name);
    CHECK_FAILS(DataError, name, detail::read_checkpoint(path()));
    write(name, whole);
  }
}

TEST_CASE_FIXTURE(Saved, "a large file has one checksum, and needs none for its blocks") {
  tensors["model/large"] = at::arange(5'000'003, at::kInt);
  detail::write_checkpoint(path(), info, tensors);
  std::string bytes = detail::read_file(*this / "model.safetensors", 1 << 25);
  const auto sum = [&](int64_t start, size_t count) {
    return fmt::format("{:08x}", crc32c::Crc32c(bytes.substr(start, count)));
  };
  constexpr int64_t block = 8 << 20;
  const auto entry = nlohmann::json::parse(read("manifest.json"))["files"]["model.safetensors"];
  CHECK(entry["crc32c"] == sum(0, bytes.size()));
  CHECK(entry["block_crc32c"] == sum(0, block) + sum(block, block) + sum(2 * block, block));

  SUBCASE("as it is written") {}
  SUBCASE("without the checksums of blocks") {
    edit_manifest(
        [](detail::Manifest& all) { all.files.at("model.safetensors").block_crc32c.clear(); });
    REQUIRE(read("manifest.json").find("block_crc32c") == std::string::npos);
  }
  CHECK(same(detail::read_checkpoint(path()).tensors, tensors));
  bytes[block + 5] ^= 1;
  write("model.safetensors", bytes);
  CHECK_FAILS(detail::DamagedCheckpoint, "its checksum does not match",
              detail::read_checkpoint(path()));

  edit_manifest(
      [](detail::Manifest& all) { all.files.at("model.safetensors").block_crc32c = {1, 2}; });
  CHECK_FAILS(detail::DamagedCheckpoint, "is not 24 hexadecimal digits",
              detail::read_manifest(path()));
}

TEST_CASE_FIXTURE(Saved, "a later format asks for an upgrade, and does not count as damage") {
  std::string text = read("manifest.json");
  text.replace(text.find("\"format_version\": 1"), 19, "\"format_version\": 2");
  text.resize(text.rfind("\"manifest_crc32c"));
  write("manifest.json",
        fmt::format(R"({}"manifest_crc32c": "{:08x}"}})", text, crc32c::Crc32c(text)));
  CHECK_FAILS(DataError, "has format version 2, and this release reads up to 1; upgrade",
              detail::read_checkpoint(path()));
}

TEST_CASE_FIXTURE(Saved, "a tensor in pieces is joined") {
  const at::Tensor whole = at::arange(20, at::kFloat).view({4, 5});
  detail::write_checkpoint(path(), info,
                           {{"model/top", whole.slice(0, 0, 1)},
                            {"left", whole.slice(0, 1).slice(1, 0, 2)},
                            {"right", whole.slice(0, 1).slice(1, 2)}});
  edit_manifest([](detail::Manifest& manifest) {
    manifest.tensors = {{"model/w",
                         {at::kFloat,
                          {4, 5},
                          {{"state.safetensors", "right", {1, 2}, {3, 3}},
                           {"model.safetensors", "top", {0, 0}, {1, 5}},
                           {"state.safetensors", "left", {1, 0}, {3, 2}}}}}};
  });
  CHECK(detail::read_checkpoint(path()).tensors.at("model/w").equal(whole));

  const auto refuses = [&](const char* text,
                           const std::function<void(detail::Manifest::Tensor&)>& edit) {
    const std::string good = read("manifest.json");
    edit_manifest([&](detail::Manifest& manifest) { edit(manifest.tensors.at("model/w")); });
    CHECK_FAILS(detail::DamagedCheckpoint, text, detail::read_checkpoint(path()));
    write("manifest.json", good);
  };
  refuses("do not make it up", [](auto& tensor) { tensor.pieces.pop_back(); });
  refuses("do not make it up", [](auto& tensor) { tensor.pieces[0].offset = {1, 1}; });
  refuses("do not make it up", [](auto& tensor) { tensor.pieces[0].offset = {1, 3}; });
  refuses("no place of its own", [](auto& tensor) { tensor.pieces[0].key = "left"; });
  refuses("does not hold 'other'", [](auto& tensor) { tensor.pieces[0].key = "other"; });
  refuses("does not hold", [](auto& tensor) { tensor.dtype = at::kInt; });
}

TEST_CASE_FIXTURE(Saved, "a manifest cannot name a file outside its folder") {
  edit_manifest([](detail::Manifest& manifest) { manifest.files["../other.safetensors"] = {}; });
  CHECK_FAILS(detail::DamagedCheckpoint, "not the name of a file", detail::read_checkpoint(path()));
  CHECK_FAILS(detail::DamagedCheckpoint, "nested",
              detail::parse_manifest(std::string(100'000, '['), "m"));
}

TEST_CASE("a large tensor that is not in order is written in slices") {
  const TemporaryFolder folder;
  const NamedTensors tensors{
      {"a", at::arange(3 << 20, at::kInt).view({1 << 20, 3, 1}).permute({2, 1, 0})}};
  write_safetensors(folder / "w", tensors);
  CHECK(same(read_safetensors(folder / "w"), tensors));
}

TEST_CASE("a snapshot is a copy, and declines past its limit") {
  const at::Tensor images = at::rand({2, 3, 4, 5}).contiguous(at::MemoryFormat::ChannelsLast);
  const NamedTensors live{
      {"images", images}, {"column", images.select(3, 1)}, {"none", at::ones({0})}};
  detail::Snapshot snapshot;
  const auto copy = snapshot.take(live, std::nullopt);
  REQUIRE(copy);
  CHECK(same(*copy, live));
  images.add_(1);
  CHECK(copy->at("images").lt(1).all().item<bool>());
  CHECK(!snapshot.take(live, 2 * 3 * 4 * 5 * 4));
}

}  // namespace composer::test::checkpoint_test
