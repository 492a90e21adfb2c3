#include <filesystem>
#include <string>
#include <utility>

#include <composer/base/detail/store.h>
#include <composer/base/error.h>

#include <tests/stores/tls_server.h>
#include <tests/support/loopback_server.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::http_test {
namespace {

std::string redirect_to(const std::string& url) {
  return fmt::format("HTTP/1.1 302 Found\r\nLocation: {}\r\nConnection: close\r\n\r\n", url);
}

std::unique_ptr<detail::Input> try_open(const std::string& url) {
  return detail::store_for(url)->open(url, {});
}

}  // namespace

TEST_CASE("a file is downloaded once, past redirects, into a file with no name") {
  const std::string bytes = std::string(1 << 20, 'a') + "end";
  const LoopbackServer server(
      {{"/old?token=secret", redirect_to("/new")}, {"/new", LoopbackServer::ok(bytes)}});
  const TemporaryFolder folder;
  const ScopedVariable temporary("TMPDIR", folder.path());
  std::pair<int64_t, int64_t> report;
  const auto file = detail::open_file(server.url() + "/old?token=secret",
                                      [&](int64_t done, int64_t total) { report = {done, total}; });
  CHECK(file->name() == server.url() + "/old");
  CHECK(file->size() == std::ssize(bytes));
  CHECK(file->read_text(1 << 20, 3) == "end");
  CHECK_FAILS(DataError, "has only", file->read_text(1 << 20, 4));
  CHECK(report == std::pair(file->size(), file->size()));
  CHECK(server.requests() == 2);
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("a missing file and a folder's index are no file") {
  const LoopbackServer server(
      {{"/shown", redirect_to("/shown/")},
       {"/shown/", "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html>"},
       {"/hidden/", "HTTP/1.1 403 Forbidden\r\n\r\n"}});
  for (const char* path : {"/absent", "/shown", "/hidden/"}) {
    CHECK_FALSE(try_open(server.url() + path));
  }
}

TEST_CASE("a download that fails says where and why") {
  const std::string whole = LoopbackServer::ok("0123456789");
  for (const auto& [cause, response] : LoopbackServer::Responses{
           {"403", "HTTP/1.1 403 Forbidden\r\n\r\n"},
           {"204", "HTTP/1.1 204 No Content\r\n\r\n"},
           {"4 bytes", whole.substr(0, whole.size() - 4)},
           {"outstanding", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"},
           {"redirects", redirect_to("/a?token=secret")}}) {
    const LoopbackServer server({{"/a?token=secret", response}});
    for (const std::string& text : {cause, server.url() + "/a: "}) {
      CHECK_FAILS(DataError, text.c_str(), try_open(server.url() + "/a?token=secret"));
    }
  }
}

TEST_CASE("a server cannot redirect to a local file") {
  const TemporaryFolder folder;
  const LoopbackServer server({{"/a", redirect_to("file://" + folder.write("a", "a").string())}});
  CHECK_FAILS(DataError, "cannot download", try_open(server.url() + "/a"));
}

TEST_CASE("HTTP only reads") {
  const LoopbackServer server({});
  const std::string url = server.url() + "/a";
  CHECK_FAILS(DataError, "HTTP only downloads", detail::store_for(url)->create(url));
  CHECK_FAILS(DataError, "HTTP only downloads", detail::store_for(url)->list(url));
  CHECK_FAILS(DataError, "HTTP only downloads", detail::store_for(url)->remove(url));
  CHECK(server.requests() == 0);
}

TEST_CASE("HTTPS needs a trusted certificate for the right host") {
  const ScopedVariable unset("CURL_CA_BUNDLE", "");
  const TlsServer::Responses files{{"/a", LoopbackServer::ok("abc")}};
  const TlsServer server(files);
  CHECK_FAILS(DataError, "name its file in SSL_CERT_FILE", try_open(server.url() + "/a"));
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const ScopedVariable trusted(variable, server.certificate_file());
    CHECK(detail::open_file(server.url() + "/a")->read_text(0, 3) == "abc");
  }
  const TlsServer other(files, "other.invalid");
  const ScopedVariable trusted("SSL_CERT_FILE", other.certificate_file());
  CHECK_FAILS(DataError, "does not match", try_open(other.url() + "/a"));
}

TEST_CASE("HTTPS is never redirected to HTTP") {
  const LoopbackServer plain({{"/a", LoopbackServer::ok("abc")}});
  const TlsServer server(TlsServer::Responses{{"/a", redirect_to(plain.url() + "/a")}});
  const ScopedVariable trusted("CURL_CA_BUNDLE", server.certificate_file());
  CHECK_FAILS(DataError, "an address that is not HTTPS", try_open(server.url() + "/a"));
  CHECK(plain.requests() == 0);
}

}  // namespace composer::test::http_test
