#include "credentials.hpp"

#include <yaml-cpp/yaml.h>

#include <cstdlib>

#include "files.hpp"

namespace extender {

using gpualloc::Error;
using gpualloc::Json;

Credentials Credentials::from_kubeconfig(const std::filesystem::path& file) {
  const Json config = read_yaml(file);
  const std::string label = "kubeconfig " + file.string();
  const auto text = [&](const Json& section, const std::string& key) {
    if (!section.contains(key) || section[key].is_null()) return std::string();
    if (!section[key].is_string()) throw Error({label, key}, "is not text");
    return section[key].get<std::string>();
  };
  const auto named = [&](const std::string& kind, const std::string& name) {
    for (const Json& entry : config.contains(kind + 's') ? config[kind + 's'] : Json()) {
      if (text(entry, "name") == name && entry.contains(kind)) return entry[kind];
    }
    throw Error({label, kind + 's'}, "has no entry named " + Json(name).dump());
  };
  const auto pem = [&](const Json& section, const std::string& key) {
    if (const std::string data = text(section, key + "-data"); !data.empty()) {
      const std::vector<unsigned char> bytes = YAML::DecodeBase64(data);
      if (bytes.empty()) throw Error({label, key + "-data"}, "is not base64");
      return std::string(bytes.begin(), bytes.end());
    }
    return text(section, key).empty() ? std::string() : read_file(file.parent_path() / text(section, key));
  };

  const Json context = named("context", text(config, "current-context"));
  const Json cluster = named("cluster", text(context, "cluster"));
  const Json user = named("user", text(context, "user"));
  for (const char* key :
       {"insecure-skip-tls-verify", "tls-server-name", "proxy-url", "exec", "auth-provider", "username", "as"}) {
    for (const Json* section : {&cluster, &user}) {
      if (!section->contains(key) || section->at(key).is_null() || section->at(key) == false) continue;
      throw Error({label, key}, "is not supported; use a certificate authority, and a token or client certificate");
    }
  }
  const std::string token_name = text(user, "tokenFile");
  return {.server = text(cluster, "server"),
          .authority = pem(cluster, "certificate-authority"),
          .certificate = pem(user, "client-certificate"),
          .private_key = pem(user, "client-key"),
          .token = text(user, "token"),
          .token_file = token_name.empty() ? std::filesystem::path() : file.parent_path() / token_name};
}

Credentials Credentials::in_cluster(const std::filesystem::path& folder) {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr) {
    throw Error({"credentials"}, "this is not a pod (KUBERNETES_SERVICE_HOST or _PORT is unset); pass --kubeconfig");
  }
  const std::string address =
      std::string_view(host).find(':') == std::string::npos ? host : '[' + (host + std::string("]"));
  return {.server = "https://" + address + ':' + port,
          .authority = read_file(folder / "ca.crt"),
          .token_file = folder / "token"};
}

std::string Credentials::bearer_token() const {
  const std::string text = token_file.empty() ? token : read_file(token_file);
  return text.substr(0, text.find_first_of(" \r\n"));
}

}  // namespace extender
