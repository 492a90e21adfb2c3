#include <filesystem>
#include <iterator>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

#include <tests/support/test.h>

namespace composer::test::files_test {

TEST_CASE("a written file reads back, and leaves no draft") {
  const TemporaryFolder folder;
  detail::write_file(folder / "a/b.txt", "old");
  detail::write_file(folder / "a/b.txt", "new");
  CHECK(detail::read_file(folder / "a/b.txt", 3) == "new");
  CHECK(std::distance(std::filesystem::directory_iterator(folder / "a"), {}) == 1);
}

TEST_CASE("file errors name the path and the cause") {
  const TemporaryFolder folder;
  CHECK_FAILS(DataError, "absent: No such file", detail::read_file(folder / "absent", 10));
  CHECK_FAILS(DataError, "Is a directory", detail::read_file(folder.path(), 10));
  CHECK_FAILS(DataError, "limit of 2B", detail::read_file(folder.write("long", "abc"), 2));
  CHECK_FAILS(DataError, "/dev/full: No space left", detail::write_file("/dev/full", "abc"));
}

TEST_CASE("moving aside keeps every earlier file") {
  const TemporaryFolder folder;
  CHECK(detail::move_aside(folder / "log.txt").empty());
  CHECK(detail::move_aside(folder.write("log.txt", "first")) == folder / "log.1.txt");
  CHECK(detail::move_aside(folder.write("log.txt", "second")) == folder / "log.2.txt");
  CHECK(detail::read_file(folder / "log.1.txt", 10) == "first");
}

}  // namespace composer::test::files_test
