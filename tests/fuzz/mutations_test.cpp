// Runs the fuzzers' targets on seeded mutations of their seeds, with no need for libFuzzer.
#include <array>

#include <composer/base/random.h>

#include <tests/fuzz/target.h>

#include <tests/support/test.h>

namespace composer::fuzz::mutations_test {
namespace {

constexpr int trials = 2000;

void mutate(std::string& bytes, RandomStream& random) {
  constexpr auto extremes = std::to_array<std::string_view>(
      {{"\0", 1}, "\xff\xff\xff\x7f", "-1", "1e999", "9223372036854775807", "null"});
  const auto place = [&] { return random.below(std::ssize(bytes) + 1); };
  const std::array pieces{std::string(), std::string(1, static_cast<char>(random())),
                          std::to_string(random.below(10)), bytes.substr(place(), random.below(16)),
                          std::string(extremes[random.below(extremes.size())])};
  const std::string& piece = pieces[random.below(pieces.size())];
  // Overwriting keeps a binary file's offsets right, so that the parser goes on.
  const size_t replaced = random.below(3) == 0 ? random.below(4) : piece.size();
  bytes.replace(place(), replaced, piece);
  if (random.below(20) == 0) bytes.resize(place());
}

void check_mutations(const Target& target) {
  const Seeds seeds = target.seeds();
  REQUIRE(!seeds.empty());
  int accepted = 0;
  for (int trial = 0; trial < trials; ++trial) {
    RandomStream random(RandomKey().with(trial));
    std::string bytes = seeds[trial % seeds.size()];
    for (int64_t edits = 1 + random.below(3); edits > 0; --edits) mutate(bytes, random);
    INFO("trial ", trial, ": ", fmt::format("{:?}", bytes));
    REQUIRE_NOTHROW(accepted += target.check(bytes));
  }
  // Both outcomes are tried.
  CHECK(accepted > trials / 50);
  CHECK(accepted < trials - (trials / 50));
}

TEST_CASE("mutated input: Criteo") { check_mutations(criteo_target); }
TEST_CASE("mutated input: example schema") { check_mutations(example_schema_target); }
TEST_CASE("mutated input: IDX") { check_mutations(idx_target); }
TEST_CASE("mutated input: image") { check_mutations(image_target); }
TEST_CASE("mutated input: manifest") { check_mutations(manifest_target); }
TEST_CASE("mutated input: metrics") { check_mutations(metrics_target); }
TEST_CASE("mutated input: name pattern") { check_mutations(name_pattern_target); }
TEST_CASE("mutated input: npy") { check_mutations(npy_target); }
TEST_CASE("mutated input: pickle") { check_mutations(pickle_target); }
TEST_CASE("mutated input: safetensors") { check_mutations(safetensors_target); }
TEST_CASE("mutated input: tf.Example") { check_mutations(tf_example_target); }
TEST_CASE("mutated input: TFRecord") { check_mutations(tfrecord_target); }
TEST_CASE("mutated input: time") { check_mutations(time_target); }
TEST_CASE("mutated input: tokenizer") { check_mutations(tokenizer_target); }
TEST_CASE("mutated input: torch.save") { check_mutations(torch_save_target); }
TEST_CASE("mutated input: torchsnapshot") { check_mutations(torchsnapshot_target); }
TEST_CASE("mutated input: YAML") { check_mutations(yaml_target); }

}  // namespace
}  // namespace composer::fuzz::mutations_test
