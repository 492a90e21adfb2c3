#include <composer/base/component.h>
#include <composer/base/error.h>

#include <tests/support/test.h>

namespace composer::test {

TEST_CASE("a component beside the library adds its stores") {
  const Extensions extensions = load_component(component_path("http_store"), "fix");
  CHECK(extensions.stores.size() == 2);
  CHECK(extensions.stores.contains("https"));
}

TEST_CASE("a library that cannot be a component is refused with the cause and the fix") {
  const TemporaryFolder folder;
  CHECK_FAILS(ConfigError, "No such file or directory); install it",
              load_component(component_path("absent"), "install it"));
  CHECK_FAILS(ConfigError, "cannot load the component text.so",
              load_component(folder.write("text.so", "text"), "install it"));
  CHECK_FAILS(ConfigError, "is not a component of composer; install it",
              load_component(component_path("download"), "install it"));
  CHECK_FAILS(ConfigError, "was built for composer 0.0.1, and this is",
              load_component(component_path("other_version"), "install it"));
}

}  // namespace composer::test
