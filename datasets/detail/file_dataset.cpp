#include <composer/datasets/detail/file_dataset.h>

#include <algorithm>
#include <utility>

#include <ATen/Parallel.h>

#include <composer/datasets/detail/rows.h>

namespace composer::detail {
namespace {

constexpr int64_t max_replacements = 100;
constexpr size_t max_faults_shown = 5;

[[noreturn]] void throw_unskipped(const BrokenImage& fault) {
  throw DataError("{}, or set skip_broken: true to go on without such files", fault.what());
}

}  // namespace

FileDataset::FileDataset(ImageIndex index, const ImageReading& reading, Sampling sampling)
    : Dataset(sampling), index_(std::move(index)), reading_(reading) {}

void FileDataset::screen(bool trains) {
  if (!reading_.skip_broken) {
    refuse_other_formats();
  } else if (!trains) {
    leave_out_broken();
  }
}

void FileDataset::refuse_other_formats() const try {
  ImageReader reader(reading_);
  for (const auto file : index_.files) {
    if (!has_decodable_extension(index_.name_of(file))) reader.check_format(index_.path_of(file));
  }
} catch (const BrokenImage& fault) {
  throw_unskipped(fault);
}

void FileDataset::leave_out_broken() {
  const int64_t count = *size();
  at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    ImageReader reader(reading_);
    const Batch scratch = empty_batch(1);
    for (int64_t sample = begin; sample < end; ++sample) {
      try_read(sample, RandomKey(), reader, scratch, 0);
    }
  });
  std::erase_if(index_.files, [&](auto file) { return faults_.contains(index_.path_of(file)); });
  if (index_.files.empty()) throw_all_broken(count);
}

Batch FileDataset::load(std::span<const int64_t> indices, RandomKey key) const try {
  check_indices(indices, *size());
  Batch batch = empty_batch(std::ssize(indices));
  at::parallel_for(0, std::ssize(indices), 1, [&](int64_t begin, int64_t end) {
    ImageReader reader(reading_);
    for (int64_t row = begin; row < end; ++row) {
      read_or_replace(indices[row], key.with(indices[row]), reader, batch, row);
    }
  });
  return batch;
} catch (const BrokenImage& fault) {
  throw_unskipped(fault);
}

void FileDataset::read_or_replace(int64_t sample, RandomKey key, ImageReader& reader,
                                  const Batch& batch, int64_t row) const {
  if (try_read(sample, key, reader, batch, row)) return;
  // The choice depends on the key alone, not on which faults are known, so a resume repeats it.
  const Permutation others(*size(), key.with("replacement"));
  const int64_t tries = std::min(max_replacements, *size());
  for (int64_t i = 0; i < tries; ++i) {
    if (try_read(others[i], key, reader, batch, row)) return;
  }
  throw_all_broken(tries);
}

bool FileDataset::try_read(int64_t sample, RandomKey key, ImageReader& reader, const Batch& batch,
                           int64_t row) const try {
  read(index_.files[sample], key, reader, batch, row);
  return true;
} catch (const BrokenImage& fault) {
  if (!reading_.skip_broken) throw;
  const std::scoped_lock lock(mutex_);
  faults_.try_emplace(index_.path_of(index_.files[sample]), fault.what());
  return false;
}

void FileDataset::throw_all_broken(int64_t tried) const {
  const std::scoped_lock lock(mutex_);
  throw DataError("all {} images that were tried are broken; for one, {}", tried,
                  faults_.begin()->second);
}

std::optional<std::string> FileDataset::take_skip_report() {
  const std::scoped_lock lock(mutex_);
  const size_t count = faults_.size();
  if (std::exchange(reported_, count) == count) return std::nullopt;
  std::string report = fmt::format("skipped {} broken image{}:", count, count == 1 ? "" : "s");
  auto fault = faults_.begin();
  for (size_t i = 0; i < std::min(count, max_faults_shown); ++i, ++fault) {
    report += "\n  " + fault->second;
  }
  if (count > max_faults_shown) report += fmt::format("\n  and {} more", count - max_faults_shown);
  return report;
}

}  // namespace composer::detail
