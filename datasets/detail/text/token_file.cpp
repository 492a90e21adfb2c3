#include <composer/datasets/detail/text/token_file.h>

#include <algorithm>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr int64_t header_bytes = sizeof(TokenFileHeader);
constexpr int64_t number_bytes = 8;
constexpr int64_t max_json_bytes = 1 << 16;

bool is_within(int64_t value, int64_t least, int64_t most) {
  return least <= value && value <= most;
}

}  // namespace

TokenFile::TokenFile(const std::filesystem::path& path) : name_(path) {
  std::string_view rest = map();
  std::memcpy(&header_, rest.data(), header_bytes);
  if (header_.magic != TokenFileHeader().magic) throw_damaged();
  if (header_.version != TokenFileHeader().version) {
    throw DataError(
        "{} is a token file of version {}, and this composer reads version {}; upgrade composer, "
        "or tokenize the text again",
        name_, header_.version, TokenFileHeader().version);
  }
  int64_t json_bytes = 0;
  std::memcpy(&json_bytes, rest.data() + rest.size() - number_bytes, number_bytes);
  rest = rest.substr(header_bytes, rest.size() - header_bytes - number_bytes);
  if (!is_within(json_bytes, 0, std::min(std::ssize(rest), max_json_bytes))) throw_damaged();
  const int64_t body_bytes = std::ssize(rest) - json_bytes;
  const auto info = TokenFileInfo::from_json(rest.substr(body_bytes));
  if (!info || (header_.id_bytes != 2 && header_.id_bytes != 4) ||
      !is_within(info->texts_per_record, 1, 2) || !is_within(info->records, 1, body_bytes) ||
      !is_within(info->tokens, 0, body_bytes)) {
    throw_damaged();
  }
  info_ = *info;

  const int64_t id_bytes = padded_id_bytes(info_.tokens, header_.id_bytes);
  const int64_t numbers = info_.texts() + (info_.has_labels ? info_.records : 0);
  if (id_bytes + (numbers * number_bytes) != body_bytes) throw_damaged();
  ids_ = rest.data();
  ends_ = std::span(reinterpret_cast<const int64_t*>(ids_ + id_bytes), info_.texts());
  labels_ = reinterpret_cast<const double*>(ends_.data() + ends_.size());
  if (ends_.back() != info_.tokens) throw_damaged();
}

std::string_view TokenFile::map() {
  const auto fail = [&] { throw DataError("cannot read {}: {}", name_, system_reason()); };
  const Descriptor file(::open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) fail();
  if (status.st_size < header_bytes + number_bytes) throw_damaged();
  const auto size = static_cast<size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) fail();
  // Rows are read in a shuffled order, so reading ahead would fetch far more than is used.
  ::madvise(start, size, MADV_RANDOM);
  mapping_.reset(static_cast<const char*>(start), [=](const char*) { ::munmap(start, size); });
  return {mapping_.get(), size};
}

Extent TokenFile::extent_of(int64_t text) const {
  // The index is checked as it is used, so that opening a file reads none of it.
  const Extent extent{text == 0 ? 0 : ends_[text - 1], ends_[text]};
  if (!is_within(extent.end, 0, info_.tokens) ||
      !is_within(extent.begin, 0, extent.end - info_.separator_size())) {
    throw_damaged();
  }
  return extent;
}

int64_t TokenFile::text_at(int64_t token) const {
  const int64_t text = std::ranges::upper_bound(ends_, token) - ends_.begin();
  if (text == info_.texts() || ends_[text] <= token) throw_damaged();
  return text;
}

void TokenFile::copy(int64_t first_token, std::span<int64_t> ids) const {
  if (header_.id_bytes == sizeof(uint16_t)) {
    std::copy_n(reinterpret_cast<const uint16_t*>(ids_) + first_token, ids.size(), ids.begin());
  } else {
    std::copy_n(reinterpret_cast<const uint32_t*>(ids_) + first_token, ids.size(), ids.begin());
  }
}

void TokenFile::throw_damaged() const {
  throw DataError("{} is truncated or damaged; delete it, and tokenize the text again", name_);
}

}  // namespace composer::detail
