// The compression and the records of a file. Checksums keep mutations from reaching the examples
// within, which have a target of their own.
#include <composer/datasets/detail/recsys/tfrecord_frames.h>

#include <tests/fuzz/record_blocks.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_tfrecord(std::string_view bytes) {
  return read_in_blocks(bytes, detail::tfrecord_format, [](std::string_view /*example*/) {}) > 0;
}

Seeds tfrecord_seeds() { return files_in("tests/recommenders/tfrecords", ".tfrecord"); }

}  // namespace

const Target tfrecord_target{check_tfrecord, tfrecord_seeds};

}  // namespace composer::fuzz
