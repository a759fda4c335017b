#include "io/http/curl_library.h"

#include <dlfcn.h>

#include <string>

namespace gputally::http {
namespace {

Result<CurlLibrary> load() {
  void* library = dlopen("libcurl.so.4", RTLD_LAZY);
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  CurlLibrary curl;
  const bool found =
      library != nullptr && find(curl.global_init, "curl_global_init") &&
      find(curl.easy_init, "curl_easy_init") && find(curl.easy_cleanup, "curl_easy_cleanup") &&
      find(curl.easy_reset, "curl_easy_reset") && find(curl.easy_setopt, "curl_easy_setopt") &&
      find(curl.easy_perform, "curl_easy_perform") &&
      find(curl.easy_getinfo, "curl_easy_getinfo") &&
      find(curl.easy_strerror, "curl_easy_strerror") &&
      find(curl.slist_append, "curl_slist_append") &&
      find(curl.slist_free_all, "curl_slist_free_all");
  constexpr const char* kInstall = "Install libcurl; on Debian the package is libcurl4.";
  if (!found) return failure(std::string("cannot load libcurl: ") + dlerror(), kInstall);
  if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    return failure("libcurl could not be started", kInstall);
  }
  return curl;
}

}  // namespace

Result<const CurlLibrary*> load_curl() {
  static const Result<CurlLibrary> curl = load();
  if (!curl) return std::unexpected(curl.error());
  return &*curl;
}

}  // namespace gputally::http
