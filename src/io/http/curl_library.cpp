#include "io/http/curl_library.h"

#include "base/core/shared_library.h"

namespace gputally::http {
namespace {

Result<CurlLibrary> load() {
  SharedLibrary library("libcurl.so.4");
  CurlLibrary curl;
  library.bind(curl.global_init, "curl_global_init");
  library.bind(curl.easy_init, "curl_easy_init");
  library.bind(curl.easy_cleanup, "curl_easy_cleanup");
  library.bind(curl.easy_reset, "curl_easy_reset");
  library.bind(curl.easy_setopt, "curl_easy_setopt");
  library.bind(curl.easy_perform, "curl_easy_perform");
  library.bind(curl.easy_getinfo, "curl_easy_getinfo");
  library.bind(curl.easy_strerror, "curl_easy_strerror");
  library.bind(curl.slist_append, "curl_slist_append");
  library.bind(curl.slist_free_all, "curl_slist_free_all");
  constexpr const char* kInstall = "Install libcurl; on Debian the package is libcurl4.";
  if (!library.fault().empty()) return failure("cannot load libcurl: " + library.fault(), kInstall);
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
