#include <composer/datasets/file_mixins.h>

#include <composer/base/detail/text.h>
#include <composer/hparams/schema.h>

namespace composer {

void DataFiles::describe(Schema& s) {
  s.field("datadir", datadir, "The folder of the files; by default, the system's or the cache's");
  s.field("download", download, "Download the files if they are missing");
  s.field("download_url", download_url, "A mirror: the address of a folder that holds the files");
  const std::string url = detail::to_lower(download_url.value_or(""));
  s.check(!download_url || url.starts_with("http://") || url.starts_with("https://"),
          "download_url", "must start with http:// or https://; for a local folder, set datadir");
}

void ImageReading::describe(Schema& s) {
  s.field("skip_broken", skip_broken, "Skip and count images that cannot be read, and do not stop");
  s.field("max_pixels", max_pixels, "An image with more pixels is refused as broken").at_least(1);
  s.field("reduced_decoding", reduced_decoding,
          "Decode a JPEG at 1/2, 1/4 or 1/8 of its size if that leaves enough pixels");
}

void FfcvHparams::describe(Schema& s) {
  using detail::why_no_ffcv;
  s.field("use_ffcv", use_ffcv, "Load with FFCV").no_effect(why_no_ffcv);
  s.field("ffcv_dir", ffcv_dir, "The folder of the FFCV file").no_effect(why_no_ffcv);
  s.field("ffcv_dest", ffcv_dest, "The name of the FFCV file").no_effect(why_no_ffcv);
  s.field("ffcv_write_dataset", ffcv_write_dataset, "Write the FFCV file").no_effect(why_no_ffcv);
}

}  // namespace composer
