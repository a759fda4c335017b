#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "io/kube/value.h"

// Files and JSON from outside. Private to this folder.
namespace gputally::loadtest {

using Document = kube::Value;

inline constexpr int kMostDepth = 100;

// Unpacked, and without a byte order mark. "-" is standard input.
Result<std::string> read_whole_file(const std::string& path, std::size_t most_mib);

// Nothing, unless `text` is one JSON value within kMostDepth.
std::optional<Document> parse_document(std::string_view text);

// The same for what Python saves: NaN and Infinity read as null. The requests that guidellm lists
// one by one, which are most of its file, are left out.
std::optional<Document> parse_results(std::string_view text);

// Follows a path such as "config.backend.model".
Document find(Document document, std::string_view path);

// A string, number or boolean as text; anything else is empty.
std::string scalar_text(const Document& value);

}  // namespace gputally::loadtest
