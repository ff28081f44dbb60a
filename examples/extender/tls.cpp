#include "tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <utility>

#include "files.hpp"
#include "log.hpp"

namespace extender {
namespace {

auto open_text(const std::string& text) {
  return std::unique_ptr<BIO, decltype(&BIO_free)>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                                   BIO_free);
}

}  // namespace

std::vector<Certificate> read_certificates(const std::string& pem, const std::string& what) {
  std::vector<Certificate> all;
  const auto text = open_text(pem);
  while (X509* one = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)) all.emplace_back(one, X509_free);
  ERR_clear_error();
  if (all.empty()) throw gpualloc::Error({what}, "holds no PEM certificate");
  return all;
}

Identity::Identity(const std::string& certificates, const std::string& key, const std::string& what)
    : chain_(read_certificates(certificates, what)),
      key_(PEM_read_bio_PrivateKey(open_text(key).get(), nullptr, nullptr, nullptr), EVP_PKEY_free) {
  const bool paired = key_ && X509_check_private_key(chain_[0].get(), key_.get()) == 1;
  ERR_clear_error();
  if (!paired) throw gpualloc::Error({what}, "does not come with its own PEM key");
}

void Identity::present(SSL_CTX* context) const {
  SSL_CTX_use_cert_and_key(context, chain_[0].get(), key_.get(), nullptr, 1);
  for (std::size_t at = 1; at < chain_.size(); ++at) SSL_CTX_add1_chain_cert(context, chain_[at].get());
}

void Identity::present(SSL* connection) const {
  SSL_use_cert_and_key(connection, chain_[0].get(), key_.get(), nullptr, 1);
  for (std::size_t at = 1; at < chain_.size(); ++at) SSL_add1_chain_cert(connection, chain_[at].get());
}

ReloadingIdentity::ReloadingIdentity(std::filesystem::path certificate, std::filesystem::path key)
    : certificate_(std::move(certificate)), key_(std::move(key)) {
  reload();
}

void ReloadingIdentity::reload() {
  const std::string certificates = read_file(certificate_);
  const std::string key = read_file(key_);
  if (std::exchange(text_, certificates + key) == certificates + key && identity_) return;
  identity_ = std::make_unique<Identity>(certificates, key, certificate_.string());
  log("read the certificate " + certificate_.string());
}

void ReloadingIdentity::serve(SSL_CTX& context) {
  SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
  const auto on_hello = [](SSL* connection, void* self) {
    auto& own = *static_cast<ReloadingIdentity*>(self);
    const std::lock_guard lock(own.mutex_);
    try {
      own.reload();
    } catch (const std::exception& problem) {  // As between the writes of the two files.
      log(problem.what() + std::string("; keeping the last certificate"));
    }
    own.identity_->present(connection);
    return 1;
  };
  SSL_CTX_set_cert_cb(&context, on_hello, this);
}

}  // namespace extender
