#include "optimise/loadtest/quality.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/core/text.h"
#include "optimise/loadtest/documents.h"

namespace gputally::loadtest {
namespace {

// A key whose value is null is there all the same.
bool has_key(const Document& object, std::string_view path) {
  for (const auto& [key, value] : object.members()) {
    if (path == key) return true;
    if (path.starts_with(key + ".") && has_key(value, path.substr(key.size() + 1))) return true;
  }
  return false;
}

std::string_view bare(std::string_view answer) {
  answer = trimmed(answer);
  if (answer.ends_with('.')) answer.remove_suffix(1);
  return answer;
}

}  // namespace

Result<Pattern> compile_pattern(const std::string& text) {
  if (text.empty()) return nullptr;
  Pattern pattern = std::make_shared<const RE2>(text, RE2::Quiet);
  if (pattern->ok()) return pattern;
  return bad_input(fmt::format("\"{}\" is not a pattern: {}", text, pattern->error()),
                   "Write it in RE2's syntax, which has no look-around or back-references.");
}

Expectation Expectation::over(const Expectation& general) const {
  return {json || general.json, keys.empty() ? general.keys : keys,
          pattern ? pattern : general.pattern, answer ? answer : general.answer};
}

bool Expectation::met_by(std::string_view reply) const {
  if (answer && !equal_ignoring_case(bare(reply), bare(*answer))) return false;
  if (pattern && !RE2::PartialMatch(trimmed(reply), *pattern)) return false;
  if (!json && keys.empty()) return true;
  const std::optional<Document> document = parse_document(reply);
  const auto present = [&](const std::string& key) { return has_key(*document, key); };
  return document && std::ranges::all_of(keys, present);
}

}  // namespace gputally::loadtest
