// Arrow's streams as the files of a Store.
#pragma once

#include <memory>
#include <string>

#include <arrow/io/type_fwd.h>

#include <composer/base/detail/store.h>

namespace composer::detail {

/// Reads ahead, since each request costs a round trip.
std::unique_ptr<Input> object_input(std::string name, int64_t size,
                                    std::shared_ptr<arrow::io::RandomAccessFile> file,
                                    Progress progress);

/// `can_abort` says whether the stream's `Abort` discards the object, and does not commit it.
std::unique_ptr<Output> object_output(std::string name,
                                      std::shared_ptr<arrow::io::OutputStream> stream,
                                      bool can_abort);

}  // namespace composer::detail
