#include <filesystem>
#include <string>
#include <vector>

#include <composer/base/random.h>
#include <composer/datasets/detail/crops.h>
#include <composer/datasets/detail/image_decoder.h>
#include <composer/datasets/detail/image_reader.h>

#include <tests/datasets/recorded_images.h>

#include <tests/support/test.h>

namespace composer::test::image_reader_test {

using namespace composer::detail;

namespace {

at::Tensor decoded(std::string_view bytes, Interval rows, Interval columns, int reduction) {
  std::vector<uint8_t> buffer;
  const Pixels pixels =
      ImageDecoder::open(bytes, 1 << 20)->decode(rows, columns, reduction, buffer);
  return at::from_blob(const_cast<uint8_t*>(pixels.data), {3, rows.size(), columns.size()},
                       {1, pixels.row_bytes, Pixels::pixel_bytes}, at::kByte)
      .clone();
}

/// The photograph through a crop, in levels of 0 to 255.
at::Tensor drawn(const Crop& crop, int64_t side, bool reduced_decoding) {
  const at::Tensor input = at::full({3, side, side}, -1.0F);
  ImageReader({.reduced_decoding = reduced_decoding})
      .draw(images_folder + "photo.jpg", [&](int64_t, int64_t) { return crop; },
            {.values = input.data_ptr<float>(), .size = side});
  return input * 255;
}

at::Tensor drawn_box(int64_t number, bool reduced_decoding) {
  const at::Tensor box = recorded("boxes")[number];
  const auto at = [&](int64_t i) { return box[i].item<double>(); };
  const auto side = box[4].item<int64_t>();
  return drawn(
      {.rows = {.begin = at(0), .end = at(0) + at(2), .resized = side},
       .columns = {.begin = at(1), .end = at(1) + at(3), .resized = side, .flipped = true}},
      side, reduced_decoding);
}

at::Tensor box_of(const Crop& crop) {
  return at::tensor({crop.rows.begin, crop.columns.begin, crop.rows.end - crop.rows.begin,
                     crop.columns.end - crop.columns.begin});
}

}  // namespace

TEST_CASE("every kind of JPEG and PNG decodes to the very bytes that torchvision reads") {
  int kinds = 0;
  for (const auto& entry : std::filesystem::directory_iterator(images_folder + "kinds")) {
    const std::string name = entry.path().filename();
    CAPTURE(name);
    const std::string bytes = image_file("kinds/" + name);
    CHECK(decoded(bytes, {0, 11}, {0, 11}, 1).equal(recorded(name)));
    CHECK(decoded(bytes, {9, 10}, {3, 8}, 1).equal(recorded(name).slice(1, 9, 10).slice(2, 3, 8)));
    ++kinds;
  }
  CHECK(kinds == 18);
}

TEST_CASE("a region of a JPEG has the pixels of the whole, at every scale") {
  const std::string photo = image_file("photo.jpg");
  RandomStream random(RandomKey(1));
  const auto part_of = [&](int64_t side) {
    const int64_t begin = random.below(side);
    return Interval{begin, begin + 1 + random.below(side - begin)};
  };
  for (const int reduction : {1, 2, 4, 8}) {
    const int64_t height = (75 + reduction - 1) / reduction;
    const int64_t width = (101 + reduction - 1) / reduction;
    const at::Tensor whole = decoded(photo, {0, height}, {0, width}, reduction);
    for (int trial = 0; trial < 300; ++trial) {
      const Interval rows = part_of(height);
      const Interval columns = part_of(width);
      INFO(reduction, ": ", rows.begin, "-", rows.end, ", ", columns.begin, "-", columns.end);
      REQUIRE(
          decoded(photo, rows, columns, reduction)
              .equal(whole.slice(1, rows.begin, rows.end).slice(2, columns.begin, columns.end)));
    }
  }
}

TEST_CASE("a resized crop and flip are torchvision's") {
  const int64_t boxes = recorded("boxes").size(0);
  REQUIRE(boxes == 4);
  for (int64_t number = 0; number < boxes; ++number) {
    CAPTURE(number);
    const at::Tensor expected = recorded(fmt::format("box {}", number));
    CHECK(largest_gap(drawn_box(number, false), expected) < resize_tolerance);

    // The first two are shrunk by more than half, and so decoded at 1/4 and 1/2.
    const at::Tensor reduced = drawn_box(number, true);
    CHECK(reduced.equal(drawn_box(number, false)) == (number >= 2));
    CHECK((reduced - expected).abs().mean().item<double>() < 2);
    CHECK(largest_gap(reduced, expected) < 16);
  }
}

TEST_CASE("a central crop is torchvision's, also unresized or padded") {
  RandomStream unused(RandomKey(0));
  const auto centre = [&](std::optional<int64_t> resize) {
    return drawn(Cropping{.size = 16, .resize = resize}.choose(75, 101, unused), 16, false);
  };
  CHECK(largest_gap(centre(18), recorded("centre")) < resize_tolerance);
  CHECK(largest_gap(centre(13), recorded("centre padded")) < resize_tolerance);
  CHECK(largest_gap(centre({}), recorded("centre unresized")) < 1e-3);
}

TEST_CASE("random boxes are distributed as RandomResizedCrop's") {
  const Cropping cropping{.is_random = true};
  RandomStream random(RandomKey(2));
  std::vector<at::Tensor> boxes(20'000);
  int flips = 0;
  for (at::Tensor& box : boxes) {
    const Crop crop = cropping.choose(75, 101, random);
    box = box_of(crop);
    flips += crop.columns.flipped ? 1 : 0;
  }
  // In pixels. The standard error is at most 0.16.
  CHECK(largest_gap(at::stack(boxes).mean(0), recorded("random box mean")) < 0.5);
  CHECK(largest_gap(at::stack(boxes).std(0), recorded("random box deviation")) < 0.5);
  CHECK(std::abs(flips - 10'000) < 300);
  CHECK(largest_gap(box_of(cropping.choose(9, 400, random)), recorded("box of a strip")) == 0);

  const Cropping resized_first{.resize = 25, .is_random = true, .area = {1, 1}, .aspect = {1, 1}};
  CHECK(
      box_of(resized_first.choose(100, 204, random)).equal(at::tensor({0.0, 52.0, 100.0, 100.0})));
}

TEST_CASE("a file that is cut short is refused, even if the crop is in what remains") {
  for (const auto* name : {"photo.jpg", "kinds/progressive.jpg", "kinds/interlaced.png"}) {
    const std::string bytes = image_file(name);
    for (size_t size = 8; size < bytes.size() - 12; size += 7) {
      INFO(name, " at ", size);
      CHECK_FAILS(BrokenImage, "is truncated", decoded(bytes.substr(0, size), {0, 1}, {0, 1}, 1));
    }
  }
}

TEST_CASE("limits on pixels and on scans are kept") {
  std::string huge = image_file("photo.jpg");
  huge.replace(huge.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
  CHECK_FAILS(BrokenImage, "has 60000 x 60000 pixels, above the limit of 100000000",
              ImageDecoder::open(huge, ImageReading().max_pixels));
  CHECK_FAILS(BrokenImage, "limit of 120", ImageDecoder::open(image_file("kinds/deep.png"), 120));
  CHECK_FAILS(BrokenImage, "limit of 120", decode_label_map(image_file("labels.png"), 120));

  std::string scans = image_file("kinds/progressive.jpg");
  const size_t last = scans.rfind("\xff\xda");
  const std::string scan = scans.substr(last, scans.size() - 2 - last);
  for (int i = 0; i < 100; ++i) scans.insert(last, scan);
  CHECK_FAILS(BrokenImage, "limit of 100 progressive scans", decoded(scans, {0, 1}, {0, 1}, 1));
}

}  // namespace composer::test::image_reader_test
