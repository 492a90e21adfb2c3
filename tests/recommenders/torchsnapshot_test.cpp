// scripts/record/torchsnapshots.py writes the folders, and the tables that were saved in them.
#include <functional>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/torchsnapshot.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/checkpoint/saved_table.h>

#include <tests/support/loopback_server.h>

#include <tests/support/test.h>

namespace composer::detail::torchsnapshot_test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

const fs::path recorded = "tests/recommenders/torchsnapshot";
constexpr const char* metadata = ".snapshot_metadata";

NamedTensors saved() { return read_safetensors(recorded / "tables.safetensors"); }

at::Tensor read_part(const SavedTable& table, const TablePart& part, at::ScalarType type) {
  const at::Tensor values = at::full({part.rows.size(), part.columns.size()}, 99, type);
  table.read(part, values);
  return values;
}

at::Tensor read_whole(const std::string& folder, std::string_view name) {
  const auto table = open_torchsnapshot_table(folder, name);
  return read_part(*table, {share_of(table->rows(), 0, 1), share_of(table->columns(), 0, 1)},
                   table->type());
}

/// A recorded snapshot that may be damaged.
struct Copy : test::TemporaryFolder {
  explicit Copy(std::string_view name) {
    fs::copy(recorded / name, path(), fs::copy_options::recursive);
  }

  void edit(const std::function<void(Json& manifest)>& change) const {
    Json document = Json::parse(read_file(path() / metadata, 1 << 20));
    change(document["manifest"]);
    write(metadata, document.dump());
  }
};

/// Reads `user` from TorchRec's snapshot, with one value of rank 1's first shard replaced.
at::Tensor read_with(const std::string& pointer, const Json& value) {
  const Copy copy("torchrec");
  copy.edit([&](Json& manifest) {
    manifest["1/model/ebc.embedding_bags.user.weight"]["shards"][0][Json::json_pointer(pointer)] =
        value;
  });
  return read_whole(copy.path(), "user");
}

TEST_CASE("every table of every kind of snapshot is read as it was saved, whole and in parts") {
  REQUIRE(saved().size() == 4);
  for (const char* kind : {"chunked", "torchrec", "dtensor", "old"}) {
    CHECK(is_torchsnapshot(recorded / kind));
    for (const auto& named : saved()) {
      const auto& [name, expected] = named;
      INFO(fmt::format("{} in {}", named.first, kind));
      CHECK(read_whole(recorded / kind, name).equal(expected));
      const auto table = open_torchsnapshot_table(recorded / kind, name);
      for (int64_t cell = 0; cell < 12; ++cell) {
        const TablePart part{share_of(expected.size(0), cell / 3, 4),
                             share_of(expected.size(1), cell % 3, 3)};
        CHECK(read_part(*table, part, at::kHalf)
                  .equal(expected.slice(0, part.rows.begin, part.rows.end)
                             .slice(1, part.columns.begin, part.columns.end)
                             .to(at::kHalf)));
      }
    }
  }
}

TEST_CASE("a snapshot's table has any floating-point type, and two dimensions") {
  const fs::path plain = recorded / "plain";
  const at::Tensor user = saved().at("user");
  CHECK(read_whole(plain, "extra/half").equal(user.to(at::kHalf)));
  CHECK(read_whole(plain, "extra/bfloat").equal(user.to(at::kBFloat16)));
  CHECK(read_whole(plain, "extra/double").equal(user.to(at::kDouble)));
  CHECK_FAILS(DataError, "the dtype \"torch.int64\"", read_whole(plain, "extra/ids"));
  CHECK_FAILS(DataError, "is 1-dimensional", read_whole(plain, "extra/bias"));
}

TEST_CASE("a name means one table of a snapshot, and never an optimizer's state") {
  const fs::path plain = recorded / "plain";
  const NamedTensors tables = saved();
  for (const char* name : {"user", "embedding_bags.user.weight", "model/embedding_bags.user.weight",
                           "0/model/embedding_bags.user.weight", "a/b 5%"}) {
    CHECK(read_whole(plain, name).equal(tables.at("user")));
  }
  for (const char* name : {"use", "age", "", "weight", "extra/step"}) {
    CHECK_FAILS(DataError, "It has model/embedding_bags.item.weight, ", read_whole(plain, name));
  }
  CHECK_FAILS(DataError, "keys model/embedding_bags.tag.weight, teacher/embedding_bags.tag.weight",
              read_whole(plain, "tag"));
  CHECK(read_whole(plain, "teacher/embedding_bags.tag.weight").equal(-tables.at("tag")));
  CHECK_FAILS(DataError, "no table 'user.momentum1'",
              read_whole(recorded / "torchrec", "user.momentum1"));
}

TEST_CASE("a snapshot's table comes before a layer of its name, and a bare tensor after both") {
  const Copy copy("plain");
  copy.edit([](Json& manifest) {
    manifest["0/model/towers.item.weight"] = manifest["0/extra/half"];
    manifest["0/model/norms.item.weight"] = manifest["0/extra/bias"];
    manifest["0/extra/item"] = manifest["0/extra/half"];
    manifest["0/optimizer/half"] = manifest["0/extra/double"];
  });
  CHECK(read_whole(copy.path(), "item").equal(saved().at("item")));
  for (const char* name : {"towers.item", "half"}) {
    CHECK(read_whole(copy.path(), name).equal(saved().at("user").to(at::kHalf)));
  }
}

TEST_CASE("a tensor that each rank saved whole is the first rank's, unless another is named") {
  const Copy copy("plain");
  copy.edit([](Json& manifest) {
    manifest["2/more/t.weight"] = manifest["0/model/embedding_bags.tag.weight"];
    manifest["10/more/t.weight"] = manifest["0/teacher/embedding_bags.tag.weight"];
  });
  CHECK(read_whole(copy.path(), "t").equal(saved().at("tag")));
  CHECK(read_whole(copy.path(), "10/more/t.weight").equal(-saved().at("tag")));
}

TEST_CASE("a DTensor's shard may be listed by each rank that replicates it") {
  const Copy copy("dtensor");
  copy.edit([](Json& manifest) {
    manifest["2/model/embeddings.user.weight"] = manifest["0/model/embeddings.user.weight"];
  });
  CHECK(read_whole(copy.path(), "user").equal(saved().at("user")));
}

TEST_CASE("a piece of several blocks is read from any row on") {
  const at::Tensor values = at::arange(70'000 * 64, at::kFloat).view({70'000, 64});
  const Copy copy("plain");
  copy.write("0/model/embedding_bags.user.weight",
             {static_cast<const char*>(values.data_ptr()), values.nbytes()});
  copy.edit([](Json& manifest) {
    manifest["0/model/embedding_bags.user.weight"]["shape"] = {70'000, 64};
  });
  const auto table = open_torchsnapshot_table(copy.path(), "user");
  CHECK(read_part(*table, {{5, 69'990, 70'000}, {3, 40, 64}}, at::kFloat)
            .equal(values.slice(0, 5, 69'990).slice(1, 3, 40)));
  CHECK_FAILS(Error, "must be within", read_part(*table, {{0, 1, 1}, {0, 65, 65}}, at::kFloat));
}

TEST_CASE("a snapshot's pieces must tile their table, and fit their bytes") {
  CHECK_FAILS(DataError, "no piece at row 6, column 0", read_with("/offsets/0", 11));
  CHECK_FAILS(DataError, "overlapping pieces at row 5, column 0", read_with("/offsets/0", 5));
  CHECK_FAILS(DataError, "no piece at row 0, column 8", read_with("/offsets/1", 1));
  CHECK_FAILS(DataError, "sizes are not its shape", read_with("/sizes/0", 3));
  CHECK_FAILS(DataError, "is too large", read_with("/offsets/0", int64_t{1} << 59));
  for (const Json& size : Json::array({-1, 6.5, "6", nullptr, INT64_MAX})) {
    CHECK_FAILS(DataError, "as its offsets", read_with("/offsets/0", size));
  }
  CHECK_FAILS(DataError, "two dtypes", read_with("/tensor/dtype", "torch.float16"));
  CHECK_FAILS(DataError, "unknown serializer \"zip\"", read_with("/tensor/serializer", "zip"));
  CHECK_FAILS(DataError, "needs 128 bytes, but has 4", read_with("/tensor/byte_range", {0, 4}));
  CHECK_FAILS(DataError, "but needs 5128", read_with("/tensor/byte_range", {5000, 5128}));
  CHECK_FAILS(DataError, "but needs 128", read_with("/tensor/byte_range", nullptr));

  const Copy chunked("chunked");
  chunked.edit([](Json& manifest) {
    manifest["0/model/embedding_bags.user.weight"]["chunks"].erase(2);
    manifest["0/model/embedding_bags.item.weight"]["shape"][0] = 6;
  });
  CHECK_FAILS(DataError, "no piece at row 8", read_whole(chunked.path(), "user"));
  CHECK_FAILS(DataError, "outside its shape", read_whole(chunked.path(), "item"));
}

TEST_CASE("a snapshot's files must be inside its folder") {
  const test::TemporaryFolder other;
  for (const std::string& path : {other.write("values", "").string(), std::string("../values"),
                                  std::string("batched/../../values"), std::string()}) {
    CHECK_FAILS(DataError, "not a path inside the folder", read_with("/tensor/location", path));
  }
}

TEST_CASE("a part needs only its own files, and damage to them is reported") {
  const Copy copy("old");
  fs::remove(copy / "sharded/model/embedding_bags.user.weight_6_0");
  const auto user = open_torchsnapshot_table(copy.path(), "user");
  CHECK(read_part(*user, {{0, 6, 11}, {0, 8, 8}}, at::kFloat)
            .equal(saved().at("user").slice(0, 0, 6)));
  CHECK_FAILS(DataError, "is missing", read_whole(copy.path(), "user"));

  const std::string tag = "replicated/model/embedding_bags.tag.weight";
  copy.write("replicated/model/embedding_bags.user_age.weight", read_file(copy / tag, 1 << 20));
  CHECK_FAILS(DataError, "not as the metadata describes", read_whole(copy.path(), "user_age"));
  fs::resize_file(copy / tag, 1000);
  CHECK_FAILS(DataError, "truncated", read_whole(copy.path(), "tag"));
}

TEST_CASE("metadata that is not a snapshot's is refused") {
  const test::TemporaryFolder folder;
  const auto open = [&](const std::string& text) {
    folder.write(metadata, text);
    return open_torchsnapshot_table(folder.path(), "user");
  };
  CHECK_FAILS(DataError, "cut short", open(R"({"manifest": {)"));
  CHECK_FAILS(DataError, "neither JSON nor YAML", open("manifest: [\n"));
  CHECK_FAILS(DataError, "it has no manifest", open(""));
  CHECK_FAILS(DataError, "lists no tensors", open("manifest: {}"));
  CHECK_FAILS(DataError, "it has no manifest",
              open(std::string(200'000, '[') + std::string(200'000, ']')));
  fs::resize_file(folder / metadata, (int64_t{256} << 20) + 1);
  CHECK_FAILS(DataError, "but the limit is", open_torchsnapshot_table(folder.path(), "user"));
}

TEST_CASE("an incomplete snapshot, and the folder above snapshots, are told from other things") {
  const Copy incomplete("torchrec");
  fs::remove(incomplete / metadata);
  CHECK(is_torchsnapshot(incomplete.path()));
  CHECK_FAILS(DataError, "is an incomplete snapshot", read_whole(incomplete.path(), "user"));

  const test::TemporaryFolder save_dir;
  for (const char* file : {"900/.snapshot_metadata", "1000/.snapshot_metadata", "1100/batched/a"}) {
    save_dir.write(file, "");
  }
  CHECK(is_torchsnapshot(save_dir.path()));
  const std::string advice = "give one of them, such as " + (save_dir / "1000").string();
  CHECK_FAILS(DataError, advice.c_str(), read_whole(save_dir.path(), "user"));

  for (const fs::path& other : {recorded, recorded / "tables.safetensors", recorded / "absent"}) {
    CHECK_FALSE(is_torchsnapshot(other));
    CHECK_FAILS(DataError, "is not a snapshot", read_whole(other, "user"));
  }
}

TEST_CASE("a snapshot is read over HTTP, with each file fetched once") {
  test::LoopbackServer::Responses responses;
  const auto serve = [&](const std::string& url, const fs::path& file) {
    responses[url] = test::LoopbackServer::ok(read_file(file, 1 << 20));
  };
  for (const auto& entry : fs::recursive_directory_iterator(recorded)) {
    const fs::path path = entry.path().lexically_relative(recorded);
    if (entry.is_regular_file()) serve("/" + path.string(), entry.path());
  }
  serve("/plain/0/extra/a%252Fb%205%2525.weight", recorded / "plain/0/extra/a%2Fb 5%25.weight");
  const test::LoopbackServer server(responses);

  CHECK(read_whole(server.url() + "/torchrec/", "item").equal(saved().at("item")));
  CHECK(server.requests() == 3);
  // A row at a time, as an export reads it. Each table is in two files, by columns or by rows.
  for (const auto& [kind, name] : {std::pair{"/torchrec", "item"}, std::pair{"/old", "user"}}) {
    const int before = server.requests();
    const at::Tensor whole = saved().at(name);
    const auto table = open_torchsnapshot_table(server.url() + kind, name);
    for (int64_t row = 0; row < table->rows(); ++row) {
      const TablePart part{{row, row + 1, table->rows()}, share_of(table->columns(), 0, 1)};
      CHECK(read_part(*table, part, at::kFloat).equal(whole.narrow(0, row, 1)));
    }
    CHECK(server.requests() - before == 3);
  }
  CHECK(read_whole(server.url() + "/plain", "a/b 5%").equal(saved().at("user")));
  CHECK(is_torchsnapshot(server.url() + "/plain"));
  CHECK_FALSE(is_torchsnapshot(server.url() + "/tables.safetensors"));
}

}  // namespace
}  // namespace composer::detail::torchsnapshot_test
