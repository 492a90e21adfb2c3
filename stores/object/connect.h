// Clients with bounded timeouts and retries, for the services that this Arrow was built with.
#pragma once

#include <memory>
#include <string>

#include <arrow/filesystem/type_fwd.h>
#include <arrow/result.h>

namespace composer::detail {

using Connection = arrow::Result<std::shared_ptr<arrow::fs::FileSystem>>;

/// `bucket_url` is `SCHEME://[USER@]BUCKET[?QUERY]`, as Arrow reads it.
Connection connect_to_s3(const std::string& bucket_url);
Connection connect_to_gcs(const std::string& bucket_url);

}  // namespace composer::detail
