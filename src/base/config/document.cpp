#include "base/config/document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "base/core/text.h"

namespace gputally::config {
namespace {

using Shape = Value::Shape;

constexpr std::string_view kSyntaxHint =
    "Check the indentation and brackets, and put quotes around text that starts with * or holds a "
    "colon.";

struct Refusal : YAML::ParserException {
  Refusal(const YAML::Mark& at, const std::string& cause, std::string next_step)
      : ParserException(at, cause), hint(std::move(next_step)) {}
  std::string hint;
};

// Builds Values from the parser's events. Throwing is the only way to stop the parser.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view file, const Limits& limits)
      : root_{.file = file}, file_(file), limits_(limits) {}

  Value take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser would yield empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) stop(mark, "a stray mark");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(start(mark, Shape::nothing, {}), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    // "!prod" reads as a tag, and would otherwise vanish from a rule.
    if (tag.size() > 1 && tag.starts_with('!')) stop(mark, "text that starts with ! needs quotes");
    finish(start(mark, Shape::text, text), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) stop(mark, "an alias stands inside its own anchor");
    count_copy(mark, found->second, open_.size());
    Value copy = found->second;
    copy.line = mark.line + 1;
    finish(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(mark, Shape::list, {}), anchor});
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(mark, Shape::map, {}), anchor});
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Value value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool has_key = false;  // The last item is a key that awaits its value.
  };

  [[noreturn]] static void stop(const YAML::Mark& mark, const std::string& cause,
                                const std::string& hint = std::string(kSyntaxHint)) {
    throw Refusal(mark, cause, hint);
  }

  void count(const YAML::Mark& mark, std::size_t bytes, std::size_t depth) {
    bytes_ += bytes;
    if (++values_ > limits_.values || bytes_ > limits_.bytes) {
      stop(mark,
           fmt::format("more than {} values or {} MiB of text, counting each use of an alias",
                       limits_.values, limits_.bytes >> 20U),
           std::string(limits_.hint));
    }
    if (depth > kMostDepth) stop(mark, fmt::format("nested more than {} deep", kMostDepth));
  }

  void count_copy(const YAML::Mark& mark, const Value& value, std::size_t depth) {
    count(mark, value.key.size() + value.text.size(), depth);
    for (const Value& item : value.items) {
      count_copy(mark, item, depth + 1);
    }
  }

  Value start(const YAML::Mark& mark, Shape shape, const std::string& text) {
    count(mark, text.size(), open_.size());
    return {
        .shape = shape, .text = std::string(trimmed(text)), .file = file_, .line = mark.line + 1};
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    finish(std::move(done.value), done.anchor);
  }

  void finish(Value value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = value;
    YAML::Mark mark;
    mark.line = value.line - 1;
    if (open_.empty()) {
      if (value.shape == Shape::nothing) return;
      if (root_.shape != Shape::nothing)
        stop(mark, "a second document starts here", "Remove the --- above it.");
      root_ = std::move(value);
      return;
    }
    Open& parent = open_.back();
    std::vector<Value>& items = parent.value.items;
    if (parent.has_key) {
      value.key = std::move(items.back().text);
      value.line = items.back().line;
      items.back() = std::move(value);
      parent.has_key = false;
      return;
    }
    parent.has_key = parent.value.shape == Shape::map;
    if (parent.has_key && value.text.empty()) stop(mark, "a key must be a name");
    items.push_back(std::move(value));
  }

  Value root_;
  std::string_view file_;
  Limits limits_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Value> anchored_;
  int document_start_ = -1;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

// The parser takes some tabs for indentation and some for nothing, which moves keys in silence.
Result<void> refuse_tabs(const std::string& text, std::string_view file) {
  std::istringstream lines(text);
  Value place{.file = file};
  for (std::string line; std::getline(lines, line); ++place.line) {
    const std::size_t content = line.find_first_not_of(" \t\r");
    if (content != std::string::npos && line[content] != '#' && line.find('\t') < content) {
      return place.refuse("the line is indented with a tab", "YAML takes spaces only.");
    }
  }
  return {};
}

}  // namespace

std::string Value::place() const {
  return fmt::format("{}:{}", file, line);
}

std::unexpected<Error> Value::refuse(std::string_view cause, std::string hint) const {
  return bad_input(fmt::format("{}: {}", place(), cause), std::move(hint));
}

Result<Value> read_document(std::string_view text, std::string_view file, const Limits& limits) {
  if (text.size() > limits.bytes) {
    return bad_input(fmt::format("{}: larger than {} MiB, the most that {} may be", file,
                                 limits.bytes >> 20U, limits.kind),
                     "Check that this is the right file.");
  }
  std::string lines(text);
  // To the parser a lone CR ends no line, so a first comment would swallow the file.
  if (!lines.contains('\n')) std::ranges::replace(lines, '\r', '\n');
  TRY(refuse_tabs(lines, file));
  std::istringstream stream(lines);
  TreeBuilder builder(file, limits);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const Value place{.file = file, .line = std::max(error.mark.line, 0) + 1};
    const auto* ours = dynamic_cast<const Refusal*>(&error);
    return place.refuse(fmt::format("cannot be read as YAML: {}", printable(error.msg)),
                        ours != nullptr ? ours->hint : std::string(kSyntaxHint));
  }
  return builder.take_root();
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("\"{}{}\"", printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

}  // namespace gputally::config
