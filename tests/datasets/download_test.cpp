#include <chrono>
#include <filesystem>
#include <string>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/cifar.h>
#include <composer/datasets/detail/cifar_files.h>
#include <composer/datasets/detail/download.h>
#include <composer/datasets/detail/idx_files.h>
#include <composer/datasets/mnist.h>

#include <tests/datasets/helpers.h>
#include <tests/support/loopback_server.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::download_test {
namespace {

namespace fs = std::filesystem;

/// From the test suite of RFC 1321.
constexpr const char* md5_of_abc = "900150983cd24fb0d6963f7d28e17f72";

/// A dataset of two images, with the checksums of its own files.
struct TinyMnist {
  static constexpr const char* images_name = "train-images-idx3-ubyte.gz";
  static constexpr const char* labels_name = "train-labels-idx1-ubyte.gz";

  std::string images = gzipped(idx_images(2));
  std::string labels = gzipped(idx_labels({4, 2}));
  std::string images_md5 = detail::md5_of(images);
  std::string labels_md5 = detail::md5_of(labels);

  LoopbackServer serve(const std::string& labels_response) const {
    return LoopbackServer({{fmt::format("/{}", images_name), LoopbackServer::ok(images)},
                           {fmt::format("/{}", labels_name), labels_response}});
  }

  detail::Images open(const LoopbackServer& server, const DataFiles& options) const {
    return detail::open_idx({.name = "tiny",
                             .url = server.url(),
                             .md5_of = {{images_name, images_md5}, {labels_name, labels_md5}}},
                            options, true);
  }
};

}  // namespace

TEST_CASE("a download follows redirects, and goes to loopback past any proxy") {
  const LoopbackServer server(
      {{"/old", "HTTP/1.1 302 Found\r\nLocation: /new\r\nConnection: close\r\n\r\n"},
       {"/new", LoopbackServer::ok("abc")}});
  const LoopbackServer proxy({});
  const ScopedVariable http_proxy("http_proxy", proxy.url());
  const ScopedVariable no_proxy("no_proxy", "example.invalid");
  CHECK(detail::download_checked(server.url() + "/old", md5_of_abc, 3) == "abc");
  CHECK(proxy.requests() == 0);
}

TEST_CASE("a download is limited in size, and in the time that a server may be silent") {
  const LoopbackServer server({{"/large", LoopbackServer::ok("abc")}, {"/silent", ""}});
  CHECK_FAILS(DataError, "larger than the limit",
              detail::download_checked(server.url() + "/large", md5_of_abc, 2));
  CHECK_FAILS(
      DataError, "too slow",
      detail::download_checked(server.url() + "/silent", md5_of_abc, 3, std::chrono::seconds(1)));
}

TEST_CASE("a dataset downloads itself once, into the cache if there is no datadir") {
  const TinyMnist tiny;
  const LoopbackServer server = tiny.serve(LoopbackServer::ok(tiny.labels));
  const TemporaryFolder cache;
  const ScopedVariable cache_home("XDG_CACHE_HOME", cache.path());
  for (int run = 0; run < 2; ++run) {
    CHECK(tiny.open(server, {}).samples.at(1).label == 2);
    CHECK(server.requests() == 2);
  }
  CHECK(detail::read_file(cache / "composer/datasets/tiny" / TinyMnist::images_name, 1 << 20) ==
        tiny.images);
}

TEST_CASE("a download adds to datadir only what is missing") {
  const TinyMnist tiny;
  const LoopbackServer server = tiny.serve(LoopbackServer::ok(tiny.labels));
  const TemporaryFolder folder;
  folder.write(TinyMnist::labels_name, idx_labels({8, 8}));
  CHECK(tiny.open(server, {.datadir = folder.path()}).samples.at(1).label == 8);
  CHECK(server.requests() == 1);
}

TEST_CASE("a failed download says why, and leaves nothing behind") {
  const TinyMnist tiny;
  const std::string whole = LoopbackServer::ok(tiny.labels);
  for (const auto& [reason, response] : Files{{"404", "HTTP/1.1 404 Not Found\r\n\r\n"},
                                              {"MD5 checksum is", LoopbackServer::ok("other")},
                                              {"5 bytes", whole.substr(0, whole.size() - 5)}}) {
    const LoopbackServer server = tiny.serve(response);
    const TemporaryFolder folder;
    for (const auto& text : {reason, server.url() + "/train-labels", (folder / "new").string(),
                             std::string("use_synthetic")}) {
      CHECK_FAILS(DataError, text.c_str(), tiny.open(server, {.datadir = folder / "new"}));
    }
    CHECK(fs::is_empty(folder.path()));
  }
}

TEST_CASE("nothing is requested if download is false or datadir cannot be written") {
  const TinyMnist tiny;
  const LoopbackServer server({});
  const TemporaryFolder folder;
  CHECK_FAILS(DataError, "download is false",
              tiny.open(server, {.datadir = folder.path(), .download = false}));
  CHECK_FAILS(DataError, "Not a directory",
              tiny.open(server, {.datadir = folder.write("file", "") / "data"}));
  CHECK(server.requests() == 0);
}

TEST_CASE("CIFAR-10's archive is downloaded and unpacked for both splits") {
  const std::string archive =
      gzipped(tarred(cifar_batches("cifar-10-batches-bin/", ".bin", cifar_binary_batch())));
  const std::string md5 = detail::md5_of(archive);
  const LoopbackServer server({{"/mirror/cifar-10-binary.tar.gz", LoopbackServer::ok(archive)}});
  const TemporaryFolder folder;
  const DataFiles files{.datadir = folder.path(), .download_url = server.url() + "/mirror/"};
  const detail::Source source{.name = "tiny", .md5_of = {{"cifar-10-binary.tar.gz", md5}}};
  CHECK(detail::open_cifar(source, detail::cifar10_layout(), files, true).samples.size() == 10);
  fs::remove(folder / "cifar-10-binary.tar.gz");
  CHECK(Cifar10::make({.is_train = false, .files = files})->size() == 2);
  CHECK(server.requests() == 1);
}

TEST_CASE("CIFAR-100's archive is downloaded and unpacked for both splits") {
  const std::string archive = gzipped(tarred(cifar100_pickles()));
  const std::string md5 = detail::md5_of(archive);
  const LoopbackServer server({{"/cifar-100-python.tar.gz", LoopbackServer::ok(archive)}});
  const TemporaryFolder folder;
  const DataFiles files{.datadir = folder.path(), .download_url = server.url()};
  CHECK_FAILS(DataError, "published eb9058c3", Cifar100::make({.files = files}));
  const detail::Source source{.name = "tiny", .md5_of = {{"cifar-100-python.tar.gz", md5}}};
  CHECK(detail::open_cifar(source, detail::cifar100_layout(), files, true).samples.size() == 2);
  fs::remove(folder / "cifar-100-python.tar.gz");
  CHECK(Cifar100::make({.is_train = false, .files = files})->size() == 2);
}

TEST_CASE("a mirror's files must have the published checksums") {
  const LoopbackServer server({{"/t10k-images-idx3-ubyte.gz", LoopbackServer::ok("abc")},
                               {"/cifar-10-binary.tar.gz", LoopbackServer::ok("abc")}});
  const TemporaryFolder folder;
  const DataFiles files{.datadir = folder.path(), .download_url = server.url()};
  CHECK_FAILS(DataError, "published 9fb629c4", Mnist::make({.is_train = false, .files = files}));
  CHECK_FAILS(DataError, "published bef4ecab",
              FashionMnist::make({.is_train = false, .files = files}));
  CHECK_FAILS(DataError, "published c32a1d4a", Cifar10::make({.files = files}));
  CHECK_FAILS(ConfigError, "download_url", validated(DataFiles{.download_url = "/data"}));
}

}  // namespace composer::test::download_test
