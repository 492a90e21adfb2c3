#include <composer/base/detail/store.h>

#include <tests/support/test.h>

namespace composer::test::location_test {

TEST_CASE("a URL keeps its query, and messages hide its secrets") {
  CHECK(detail::join_location("s3://b/run/?region=x", "latest") == "s3://b/run/latest?region=x");
  CHECK(detail::parent_location("s3://b/run/latest?region=a/b") == "s3://b/run?region=a/b");
  CHECK(detail::display_location("https://me:secret@host/a@b?token=1") == "https://host/a@b");
  CHECK(detail::join_location("a?b", "c") == "a?b/c");
  CHECK(!detail::is_url("runs/odd://name"));
}

}  // namespace composer::test::location_test
