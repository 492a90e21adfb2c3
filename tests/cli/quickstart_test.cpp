#include <tests/support/composer_process.h>
#include <tests/support/fashion_mnist.h>

#include <tests/support/test.h>

namespace composer::test::quickstart_test {

TEST_CASE_FIXTURE(Workspace,
                  "the quickstart reaches 90% on real Fashion-MNIST" * needs_fashion_mnist()) {
  const Outcome outcome = run({"train", "-f", std::filesystem::absolute("yamls/quickstart.yaml")});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const std::string key = "metrics/eval/Accuracy";
  CHECK(std::stod(outcome.out.substr(outcome.out.find(key) + key.size())) >= 0.9);
}

}  // namespace composer::test::quickstart_test
