#include <composer/datasets/detail/text/token_writer.h>

#include <algorithm>
#include <array>
#include <utility>

#include <unistd.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/random_token.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

template <class T>
std::string_view bytes_of(const T* first, size_t count = 1) {
  return {reinterpret_cast<const char*>(first), count * sizeof(T)};
}

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return bytes_of(values.data(), values.size());
}

}  // namespace

TokenWriter::Spill::Spill(std::string beside)
    : beside_(std::move(beside)), file_(nullptr, std::fclose) {
  // The folder for temporary files may be small, or in memory.
  const std::string name = fmt::format("{}.{:.10}{}", beside_, random_token(), draft_suffix);
  file_.reset(std::fopen(name.c_str(), "w+bxe"));
  if (!file_) fail();
  ::unlink(name.c_str());
}

void TokenWriter::Spill::write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1) fail();
}

void TokenWriter::Spill::copy_to(Output& output) {
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) fail();
  std::array<char, 1 << 16> block{};
  while (std::feof(file_.get()) == 0) {
    output.write({block.data(), std::fread(block.data(), 1, block.size(), file_.get())});
    if (std::ferror(file_.get()) != 0) fail();
  }
}

void TokenWriter::Spill::fail() const {
  throw DataError("cannot write {}: {}", beside_, system_reason());
}

TokenWriter::TokenWriter(const std::filesystem::path& path, int64_t vocab_size)
    : output_(store_for(path)->create(path)),
      header_{.id_bytes = vocab_size <= 1 << 16 ? 2U : 4U},
      ends_(path),
      labels_(path) {
  output_->write(bytes_of(&header_));
}

void TokenWriter::append(const TokenRun& run) {
  if (header_.id_bytes == sizeof(uint32_t)) {
    output_->write(bytes_of(run.ids));
  } else {
    output_->write(bytes_of(std::vector<uint16_t>(run.ids.begin(), run.ids.end())));
  }
  std::vector<int64_t> ends = run.ends;
  for (int64_t& end : ends) end += tokens_;
  ends_.write(bytes_of(ends));
  labels_.write(bytes_of(run.labels));
  tokens_ += std::ssize(run.ids);
  texts_ += std::ssize(ends);
  if (!run.ids.empty()) largest_id_ = std::max(largest_id_, std::ranges::max(run.ids));
}

TokenFileInfo TokenWriter::finish(TokenFileInfo info) {
  info.records = texts_ / info.texts_per_record;
  info.tokens = tokens_;
  info.largest_id = largest_id_;
  const int64_t padding = padded_id_bytes(tokens_, header_.id_bytes) - (tokens_ * header_.id_bytes);
  output_->write(std::string(padding, '\0'));
  ends_.copy_to(*output_);
  labels_.copy_to(*output_);
  const std::string json = info.to_json();
  const int64_t json_bytes = std::ssize(json);
  output_->write(json);
  output_->write(bytes_of(&json_bytes));
  output_->finish();
  return info;
}

}  // namespace composer::detail
