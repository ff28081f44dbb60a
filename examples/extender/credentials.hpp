#pragma once

#include <filesystem>
#include <string>

namespace extender {

/// Where the API server is, how to recognise it, and who we are. Certificates and the key are PEM text.
struct Credentials {
  std::string server{};
  std::string authority{};  ///< Empty: the system's authorities.
  std::string certificate{};
  std::string private_key{};
  std::string token{};
  std::filesystem::path token_file{};

  /// The current context of a kubeconfig.
  static Credentials from_kubeconfig(const std::filesystem::path& file);
  /// A pod's own, from its environment and the folder in which its service account is mounted.
  static Credentials in_cluster(const std::filesystem::path& folder);

  /// Reads `token_file` each time, since the kubelet replaces it.
  [[nodiscard]] std::string bearer_token() const;
};

}  // namespace extender
