#include <algorithm>
#include <future>
#include <random>
#include <string>
#include <vector>

#include <composer/base/detail/store.h>
#include <composer/base/error.h>

#include <tests/stores/s3_server.h>
#include <tests/support/loopback_port.h>

#include <tests/support/test.h>

namespace composer::test::s3_test {
namespace {

using Names = std::vector<std::string>;

detail::Store& s3() {
  S3Server::get();
  return *detail::store_for("s3://runs");
}

void put(const std::string& url, std::string_view bytes) {
  const auto file = s3().create(url);
  file->write(bytes);
  file->finish();
}

std::string get(const std::string& url) {
  const auto file = detail::open_file(url);
  return file->read_text(0, file->size());
}

Names sorted_list(const std::string& url) {
  Names names = s3().list(url);
  std::ranges::sort(names);
  return names;
}

std::string noise(size_t size) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, std::minstd_rand(size));
  return bytes;
}

}  // namespace

TEST_CASE("an unknown scheme is refused with the known ones, and without its secrets") {
  CHECK_FAILS(ConfigError, "serves sftp://host/file; use a path, or s3://, gs://, https://",
              detail::store_for("sftp://user:secret@host/file"));
}

TEST_CASE("objects are written, replaced, listed and removed" * needs_s3()) {
  put("s3://runs/files/a run 100%/one", "old");
  put("s3://runs/files/a run 100%/one", "new");
  put("s3://runs/files/empty", "");
  CHECK(get("s3://runs/files/a run 100%/one") == "new");
  CHECK(get("s3://runs/files/empty").empty());
  CHECK(sorted_list("s3://runs/files/") == Names{"a run 100%", "empty"});
  CHECK(s3().list("s3://runs/absent").empty());
  CHECK_FALSE(s3().open("s3://runs/files/absent", {}));
  CHECK_FALSE(s3().open("s3://runs/files", {}));
  CHECK_FAILS(DataError, "too short", detail::open_file("s3://runs/files/empty")->read_text(0, 1));

  s3().remove("s3://runs/files/absent");
  s3().remove("s3://runs/files/a run 100%");
  CHECK(s3().list("s3://runs/files/a run 100%") == Names{"one"});
  s3().remove("s3://runs/files/a run 100%/one");
  CHECK(s3().list("s3://runs/files") == Names{"empty"});
}

TEST_CASE("a large object goes up in parts, and small reads of it share requests" * needs_s3()) {
  const std::string bytes = noise((size_t{70} << 20) + 1);
  put("s3://runs/large", bytes);
  CHECK((get("s3://runs/large") == bytes));

  std::vector<int64_t> reports;
  const auto file = detail::open_file("s3://runs/large", [&](int64_t done, int64_t total) {
    CHECK(total == std::ssize(bytes));
    reports.push_back(done);
  });
  std::string copy;
  while (std::ssize(copy) < file->size()) {
    const int64_t offset = std::ssize(copy);
    copy += file->read_text(offset, std::min<int64_t>(100'000, file->size() - offset));
  }
  CHECK((copy == bytes));
  REQUIRE(reports.size() == 9);
  CHECK(reports.back() == file->size());
  CHECK(file->read_text(5, 3) == bytes.substr(5, 3));
}

TEST_CASE("an upload that is dropped leaves no object, and spares the old one" * needs_s3()) {
  put("s3://runs/dropped/old", "old");
  for (const size_t size : {size_t{10}, size_t{12} << 20}) {
    s3().create("s3://runs/dropped/new")->write(noise(size));
    s3().create("s3://runs/dropped/old")->write(noise(size));
    CHECK(s3().list("s3://runs/dropped") == Names{"old"});
    CHECK(get("s3://runs/dropped/old") == "old");
  }
}

TEST_CASE("threads share the store, and a query may name the endpoint" * needs_s3()) {
  const std::string folder =
      "s3://runs/threads?region=eu-west-1&endpoint_override=" + S3Server::get().endpoint();
  std::vector<std::future<void>> uploads;
  for (const char* name : {"a", "b", "c"}) {
    uploads.push_back(
        std::async(std::launch::async, put, detail::join_location(folder, name), name));
  }
  for (auto& upload : uploads) upload.get();
  CHECK(sorted_list("s3://runs/threads") == Names{"a", "b", "c"});
}

TEST_CASE("a missing bucket does not pass for an empty one" * needs_s3()) {
  CHECK_FAILS(DataError, "read s3://absent/a: there is no bucket", s3().open("s3://absent/a", {}));
  CHECK_FAILS(DataError, "list s3://absent/a: there is no bucket", s3().list("s3://absent/a"));
  CHECK_FAILS(DataError, "cannot write s3://absent/a: ", put("s3://absent/a", "a"));
}

TEST_CASE("a refusal names the location and the fix, but no secret" * needs_s3()) {
  const std::string url = "s3://trainer:hunter2@runs/first";
  CHECK_FAILS(DataError, "cannot read s3://runs/first: ", s3().open(url, {}));
  CHECK_FAILS(DataError, "check the credentials", s3().open(url, {}));
  CHECK_FAILS(DataError, "check the credentials", s3().list(url));
  CHECK_FAILS(DataError, "check the credentials", put(url, "a"));
  CHECK_THROWS_WITH(s3().open("s3://trainer:hunter 2@runs/first", {}),
                    "cannot read s3://runs/first: write it as SCHEME://BUCKET/KEY, and "
                    "percent-encode any query");
  CHECK_FAILS(DataError, "regoin", s3().open("s3://runs/first?regoin=us-east-1", {}));
}

TEST_CASE("an endpoint that is down is an error after a few tries" * needs_s3()) {
  const LoopbackPort closed;
  const std::string url =
      fmt::format("s3://runs/first?endpoint_override=http://127.0.0.1:{}", closed.number);
  CHECK_FAILS(DataError, "check the network and the endpoint", s3().open(url, {}));
}

}  // namespace composer::test::s3_test
