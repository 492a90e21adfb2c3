#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/error.h>
#include <composer/distributed/detail/without_sigpipe.h>

#include <tests/support/loopback_port.h>

#include <tests/support/test.h>

namespace composer::test {

/// Serves whole responses by path on 127.0.0.1, under a certificate that it signs itself.
class TlsServer {
 public:
  using Responses = std::map<std::string, std::string>;

  explicit TlsServer(Responses responses, const std::string& certified_host = "127.0.0.1")
      : responses_(std::move(responses)), context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
    certify(certified_host);
    if (::listen(port_.socket.get(), 8) != 0) throw Error("cannot listen on {}", url());
    thread_ = std::thread([this] { serve(); });
  }

  ~TlsServer() {
    ::shutdown(port_.socket.get(), SHUT_RDWR);
    thread_.join();
  }

  std::string url() const { return fmt::format("https://127.0.0.1:{}", port_.number); }
  std::filesystem::path certificate_file() const { return folder_ / "certificate.pem"; }

 private:
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  void certify(const std::string& host) const {
    const Owned<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const Owned<X509> certificate(X509_new(), X509_free);
    X509_NAME* name = X509_get_subject_name(certificate.get());
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(host.c_str()), -1, -1, 0);
    X509_set_issuer_name(certificate.get(), name);
    X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
    X509_set_pubkey(certificate.get(), key.get());
    X509_sign(certificate.get(), key.get(), EVP_sha256());
    SSL_CTX_use_certificate(context_.get(), certificate.get());
    SSL_CTX_use_PrivateKey(context_.get(), key.get());
    const Owned<BIO> file(BIO_new_file(certificate_file().c_str(), "w"), BIO_free_all);
    PEM_write_bio_X509(file.get(), certificate.get());
  }

  void serve() const {
    // A client that distrusts the certificate hangs up while the server is writing.
    const detail::WithoutSigpipe without_sigpipe;
    while (const detail::Descriptor client{::accept(port_.socket.get(), nullptr, nullptr)}) {
      const Owned<SSL> session(SSL_new(context_.get()), SSL_free);
      SSL_set_fd(session.get(), client.get());
      std::array<char, 4096> request{};
      if (SSL_accept(session.get()) != 1) continue;
      SSL_read(session.get(), request.data(), request.size() - 1);
      std::string method;
      std::string path;
      std::istringstream(request.data()) >> method >> path;
      const std::string response =
          responses_.contains(path) ? responses_.at(path) : "HTTP/1.1 404 Not Found\r\n\r\n";
      SSL_write(session.get(), response.data(), static_cast<int>(response.size()));
    }
  }

  Responses responses_;
  Owned<SSL_CTX> context_;
  TemporaryFolder folder_;
  LoopbackPort port_;
  std::thread thread_;
};

}  // namespace composer::test
