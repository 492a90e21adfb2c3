#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/base/name_pattern.h>

#include <tests/support/test.h>

namespace composer::test::name_pattern_test {

TEST_CASE("placeholders are filled once, with Python's formats") {
  const NameFields fields{.run_name = "{rank}", .time = Timestamp{.epoch = 2, .batch = 31}};
  CHECK(fill_name("{run_name}/ep{epoch}-ba{batch:06d}-{{x}}", fields) == "{rank}/ep2-ba000031-{x}");
  CHECK_FAILS(ConfigError, "{step} is no placeholder here", fill_name("{step}", fields));
  CHECK_FAILS(ConfigError, "{batch} is no placeholder here", fill_name("{batch}", {}));
  CHECK_FAILS(ConfigError, "does not work", fill_name("{batch:0999999999d}", fields));
  CHECK_FAILS(ConfigError, "without its partner", fill_name("{batch", fields));
}

TEST_CASE("a URL keeps its query, and messages hide its secrets") {
  CHECK(detail::join_location("s3://b/run/?region=x", "latest") == "s3://b/run/latest?region=x");
  CHECK(detail::parent_location("s3://b/run/latest?region=a/b") == "s3://b/run?region=a/b");
  CHECK(detail::display_location("https://me:secret@host/a@b?token=1") == "https://host/a@b");
  CHECK(detail::join_location("a?b", "c") == "a?b/c");
  CHECK(!detail::is_url("runs/odd://name"));
}

}  // namespace composer::test::name_pattern_test
