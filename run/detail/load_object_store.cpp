#include <composer/run/detail/load_object_store.h>

#include <cctype>
#include <vector>

#include <fmt/ranges.h>

#include <composer/hparams/schema.h>

namespace composer::detail {
namespace {

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    const bool is_plain = std::isalnum(byte) != 0 || byte == '-' || byte == '.';
    encoded += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string_view without_outer_slashes(std::string_view text) {
  while (text.starts_with('/')) text.remove_prefix(1);
  while (text.ends_with('/')) text.remove_suffix(1);
  return text;
}

}  // namespace

void S3Hparams::describe(Schema& s) {
  s.field("bucket", bucket, "The bucket's name").required();
  s.field("prefix", prefix, "The folder in the bucket that load_path starts from");
  s.field("region_name", region_name, "The bucket's region. Unset: it is looked up");
  s.field("endpoint_url", endpoint_url, "The server, if it is not Amazon's");
  s.check(bucket.find_first_of(":/?@") == std::string::npos, "bucket",
          "must be the name alone; put folders in prefix");
  s.check(prefix.find('?') == std::string::npos, "prefix", "cannot hold a question mark");
  for (const char* key : {"client_config", "transfer_config"}) {
    s.unsupported(key, "it configures Python's boto3; remove the key");
  }
  for (const char* key : {"aws_access_key_id", "aws_secret_access_key", "aws_session_token"}) {
    s.unsupported(key, "config.yaml would keep it; set the variable of that name in capitals");
  }
}

void LoadObjectStore::describe(Schema& s) {
  s.field("s3", s3, "A bucket of S3, or of a server that speaks its protocol").required();
  s.unsupported("sftp", "SFTP is not served; copy the checkpoint here, and give its path");
  s.unsupported("libcloud", "it is a Python library; give load_path as an s3:// or gs:// URL");
}

std::string LoadObjectStore::url_of(std::string_view load_path) const {
  std::vector<std::string_view> parts{s3.value().bucket, without_outer_slashes(s3->prefix),
                                      without_outer_slashes(load_path)};
  std::erase(parts, "");
  std::vector<std::string> query;
  if (s3->region_name) query.push_back("region=" + percent_encoded(*s3->region_name));
  if (s3->endpoint_url) query.push_back("endpoint_override=" + percent_encoded(*s3->endpoint_url));
  return fmt::format("s3://{}{}{}", fmt::join(parts, "/"), query.empty() ? "" : "?",
                     fmt::join(query, "&"));
}

}  // namespace composer::detail
