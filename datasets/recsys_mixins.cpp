#include <composer/datasets/recsys_mixins.h>

#include <fmt/format.h>

#include <composer/hparams/schema.h>

namespace composer {
namespace {

constexpr int64_t max_bag_length = 1 << 20;
constexpr double max_zipf_exponent = 100;

bool is_length_or_range(const std::vector<int64_t>& lengths) {
  return lengths.size() == 1 || (lengths.size() == 2 && lengths[0] <= lengths[1]);
}

constexpr const char* length_or_range = "must be one length, or the least and the most: [0, 20]";

}  // namespace

void RecsysFiles::describe(Schema& s) {
  s.field("data_root", data_root, "Files, folders of them, or patterns such as `logs/day_*.gz`");
  s.field("offset", offset, "Leave out this many samples at the start of the files").at_least(0);
  s.field("limit", limit, "Serve at most this many samples; also the size of synthetic data")
      .at_least(1);
  s.field("shuffle_window", shuffle_window,
          "How many blocks of the files a shuffle mixes at a time; twice as many stay in memory")
      .at_least(1);
}

void RecordIndexing::describe(Schema& s) {
  s.field("block_size", block_size, "How much of a file, uncompressed, is read at a time")
      .at_least(1)
      .at_most(1e9);
  s.field("cache_dir", cache_dir,
          "Where the files' indexes are kept; by default, in the user's cache");
}

void SyntheticFeature::describe(Schema& s) {
  s.field("name", name, "The id feature").required();
  s.field("ids", ids, "In place of synthetic_ids");
  s.field("zipf_exponent", zipf_exponent, "In place of synthetic_zipf_exponent")
      .above(0)
      .at_most(max_zipf_exponent);
  s.field("bag_length", bag_length, "In place of synthetic_bag_length")
      .at_least(0)
      .at_most(max_bag_length);
  s.field("num_ids", num_ids, "How many different ids there are; by default, the table's rows")
      .at_least(1)
      .at_most(1e15);
  s.check(bag_length.empty() || is_length_or_range(bag_length), "bag_length", length_or_range);
}

void SyntheticRecsysHparams::describe(Schema& s) {
  s.mixin(pool);
  s.field("synthetic_ids", synthetic_ids, "How often each random id comes up");
  s.field("synthetic_zipf_exponent", synthetic_zipf_exponent,
          "The kth most common Zipf id has a chance in proportion to k to the minus this")
      .above(0)
      .at_most(max_zipf_exponent);
  s.field("synthetic_bag_length", synthetic_bag_length,
          "The ids of a feature in one sample: a number, or the least and the most")
      .at_least(0)
      .at_most(max_bag_length);
  s.field("synthetic_features", synthetic_features, "Features whose random ids differ from these")
      .keyed_by("name");

  s.check(is_length_or_range(synthetic_bag_length), "synthetic_bag_length", length_or_range);
  bool uses_exponent = synthetic_ids == IdDistribution::zipf;
  for (const SyntheticFeature& feature : synthetic_features) {
    const bool is_zipf = feature.ids.value_or(synthetic_ids) == IdDistribution::zipf;
    uses_exponent |= is_zipf;
    s.check(is_zipf || !feature.zipf_exponent, "synthetic_features",
            fmt::format("'{}' has a zipf_exponent, but uniform ids; set its ids to zipf",
                        feature.name));
  }
  s.check(
      uses_exponent || synthetic_zipf_exponent == SyntheticRecsysHparams().synthetic_zipf_exponent,
      "synthetic_zipf_exponent", "is for Zipf ids; set synthetic_ids to zipf, or remove it");
  const PoolFormat format = pool.synthetic_memory_format;
  s.check(format == PoolFormat::contiguous_format || format == PoolFormat::preserve_format,
          "synthetic_memory_format", "is for images; remove it");
}

}  // namespace composer
