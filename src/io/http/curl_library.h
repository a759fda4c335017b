#pragma once

#include <curl/curl.h>

#include "base/core/error.h"

namespace gputally::http {

// The part of libcurl that we call. Private to this folder.
struct CurlLibrary {
  decltype(&curl_global_init) global_init = nullptr;
  decltype(&curl_easy_init) easy_init = nullptr;
  decltype(&curl_easy_cleanup) easy_cleanup = nullptr;
  decltype(&curl_easy_reset) easy_reset = nullptr;
  decltype(&curl_easy_setopt) easy_setopt = nullptr;
  decltype(&curl_easy_perform) easy_perform = nullptr;
  decltype(&curl_easy_getinfo) easy_getinfo = nullptr;
  decltype(&curl_easy_strerror) easy_strerror = nullptr;
  decltype(&curl_slist_append) slist_append = nullptr;
  decltype(&curl_slist_free_all) slist_free_all = nullptr;
};

// Linking libcurl and its thirty dependencies would add 10 ms to every start of the program, so
// the first call loads it.
Result<const CurlLibrary*> load_curl();

}  // namespace gputally::http
