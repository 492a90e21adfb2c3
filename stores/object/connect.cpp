#include <composer/stores/object/connect.h>

#include <cstdlib>
#include <tuple>

#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/util/config.h>

namespace composer::detail {

#ifdef ARROW_S3
namespace {

/// Four more tries, within four seconds of waiting. The SDK's own would take minutes.
class BriefRetries : public arrow::fs::S3RetryStrategy {
 public:
  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    return error.should_retry && retries < 4;
  }
  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/, int64_t retries) override {
    return int64_t{250} << retries;
  }
};

Connection make_s3_client(const std::string& bucket_url) {
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  auto options = arrow::fs::S3Options::FromUri(bucket_url);
  if (!options.ok()) return options.status();
  options->connect_timeout = 5;
  options->request_timeout = 20;
  options->retry_strategy = std::make_shared<BriefRetries>();
  // A small file then takes one request, not three.
  options->allow_delayed_open = true;
  return arrow::fs::S3FileSystem::Make(*options);
}

}  // namespace

Connection connect_to_s3(const std::string& bucket_url) {
  // An application that has started S3 itself also ends it.
  static const bool is_ours = !arrow::fs::IsS3Initialized();
  Connection client = make_s3_client(bucket_url);
  // Registered last, so that it runs while the static objects that a client has made still live.
  if (is_ours) std::atexit([] { std::ignore = arrow::fs::EnsureS3Finalized(); });
  return client;
}
#endif

#ifdef ARROW_GCS
Connection connect_to_gcs(const std::string& bucket_url) {
  auto options = arrow::fs::GcsOptions::FromUri(bucket_url, nullptr);
  if (!options.ok()) return options.status();
  // The SDK's own limit is a quarter of an hour.
  if (!options->retry_limit_seconds) options->retry_limit_seconds = 30;
  return arrow::fs::GcsFileSystem::Make(*options);
}
#endif

}  // namespace composer::detail
