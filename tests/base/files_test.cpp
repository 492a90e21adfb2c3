#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>

#include <tests/support/test.h>

namespace composer::test::files_test {

TEST_CASE("a written file reads back, and leaves no draft") {
  const test::TemporaryFolder folder;
  detail::write_file(folder / "a/b.txt", "old");
  detail::write_file(folder / "a/b.txt", "new");
  CHECK(detail::read_file(folder / "a/b.txt", 3) == "new");
  CHECK(std::distance(std::filesystem::directory_iterator(folder / "a"), {}) == 1);
}

TEST_CASE("file errors name the path and the cause") {
  const test::TemporaryFolder folder;
  CHECK_FAILS(DataError, "absent: No such file", detail::read_file(folder / "absent", 10));
  CHECK_FAILS(DataError, "Is a directory", detail::read_file(folder.path(), 10));
  CHECK_FAILS(DataError, "limit of 2B", detail::read_file(folder.write("long", "abc"), 2));
  CHECK_FAILS(DataError, "/dev/full: No space left", detail::write_file("/dev/full", "abc"));
}

TEST_CASE("moving aside keeps every earlier file") {
  const test::TemporaryFolder folder;
  CHECK(detail::move_aside(folder / "log.txt").empty());
  CHECK(detail::move_aside(folder.write("log.txt", "first")) == folder / "log.1.txt");
  CHECK(detail::move_aside(folder.write("log.txt", "second")) == folder / "log.2.txt");
  CHECK(detail::read_file(folder / "log.1.txt", 10) == "first");
}

TEST_CASE("sizes have decimal and binary units") {
  CHECK(ByteSize::parse("180MB").bytes == 180'000'000);
  CHECK(ByteSize::parse("1.5 gib").bytes == 1'610'612'736);
  CHECK(ByteSize::parse("4096").bytes == 4096);
  CHECK(ByteSize::parse("1.5GiB").to_string() == "1536MiB");
  CHECK(detail::format_bytes(1'234'000'000) == "1.23 GB");
  CHECK_FAILS(ConfigError, "is not a size", ByteSize::parse("-1MB"));
  CHECK_FAILS(ConfigError, "is not a size", ByteSize::parse("lots"));
}

}  // namespace composer::test::files_test
