#pragma once

#include <openssl/ssl.h>

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace extender {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

/// @throws gpualloc::Error, naming `what`, if the text holds none.
std::vector<Certificate> read_certificates(const std::string& pem, const std::string& what);

/// A certificate, its chain and its key.
class Identity {
 public:
  /// Both are PEM text. @throws gpualloc::Error, naming `what`, unless they belong together.
  Identity(const std::string& certificates, const std::string& key, const std::string& what);

  void present(SSL_CTX* context) const;
  void present(SSL* connection) const;

 private:
  std::vector<Certificate> chain_;
  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key_;
};

/// A server's identity, from two files that may be replaced at any time. Threads may share it.
class ReloadingIdentity {
 public:
  /// @throws gpualloc::Error unless the files hold an identity now.
  ReloadingIdentity(std::filesystem::path certificate, std::filesystem::path key);

  /// Each new connection gets what the files then hold, or the last that was good. It must outlive the context.
  void serve(SSL_CTX& context);

 private:
  void reload();

  std::filesystem::path certificate_;
  std::filesystem::path key_;
  std::mutex mutex_;
  std::string text_;  // Of both files, as last read.
  std::unique_ptr<Identity> identity_;
};

}  // namespace extender
