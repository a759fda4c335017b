#include "io/otlp/json_walk.h"

#include <utility>

#include "io/otlp/json_records.h"

namespace gputally::otlp {
namespace {

using After = JsonPosition::After;

constexpr std::size_t kDeepestWrapper = 32;

struct Wrapping {
  std::string_view key;
  Wrapper holds;
};

constexpr Wrapping kWrappings[] = {
    {"resourceSpans", Wrapper::groups},
    {"scopeSpans", Wrapper::scopes},
    {"spans", Wrapper::spans},
    {"resourceLogs", Wrapper::groups},
    {"scopeLogs", Wrapper::scopes},
    {"logRecords", Wrapper::logs},
    {"resource_spans", Wrapper::groups},
    {"scope_spans", Wrapper::scopes},
    {"resource_logs", Wrapper::groups},
    {"scope_logs", Wrapper::scopes},
    {"log_records", Wrapper::logs},
    {"instrumentationLibrarySpans", Wrapper::scopes},
    {"instrumentation_library_spans", Wrapper::scopes},
    {"batches", Wrapper::groups},   // Tempo.
    {"trace", Wrapper::document},   // Its API's second version.
    {"data", Wrapper::documents},   // Jaeger.
    {"result", Wrapper::document},  // Its API's third.
};

bool is_list(Wrapper wrapper) {
  return wrapper >= Wrapper::documents;
}

// `first` is the first byte of the member's value.
std::optional<Wrapper> wrapper_named(std::string_view key, char first) {
  if (first != '[' && first != '{') return std::nullopt;
  for (const Wrapping& wrapping : kWrappings) {
    if (wrapping.key == key) return wrapping.holds;
  }
  return std::nullopt;
}

// Whether the object at the cursor starts as an export does. A row's own "result" does not.
bool starts_with_wrapper(JsonCursor json) {
  if (!json.take('{') || json.peek() == '}') return false;
  const std::string_view key = json.key();
  const char first = json.peek();
  if (first == '\0') json.fail("a value should come here");
  return wrapper_named(key, first).has_value();
}

char last_mark_in(std::string_view text) {
  const std::size_t at = text.find_last_not_of(" \t\r\n");
  return at == std::string_view::npos ? '\0' : text[at];
}

class Walker {
 public:
  Walker(std::string_view text, JsonPosition from, const Vocabulary& vocabulary, Batch& batch,
         std::optional<Landmark>* landmark)
      : text_(text),
        json_(text.begin()),
        records_(json_, vocabulary, batch),
        batch_(batch),
        at_(std::move(from)),
        landmark_(landmark) {}

  Walked walk() {
    Walked walked;
    std::size_t entries = 0;
    try {
      while (true) {
        json_.peek();
        walked.bytes = json_.position() - text_.data();
        walked.line_ends = json_.line_ends();
        entries = batch_.entries.size();
        if (walked.bytes == text_.size()) break;
        step();
      }
    } catch (const JsonFault& fault) {
      if (fault.at < text_.end()) walked.fault = fault;
      batch_.entries.resize(entries);
    }
    walked.position = std::move(at_);
    return walked;
  }

 private:
  // Changes the position only once it cannot fail.
  void step() {
    if (at_.inside.empty()) {
      if (!json_.take_exactly("\uFEFF")) document();
      return;
    }
    const Wrapper inside = at_.inside.back();
    if (at_.after != After::comma && json_.take(is_list(inside) ? ']' : '}')) return leave();
    if (at_.after == After::value) {
      json_.expect(',', "a comma or a closing bracket should come here");
      at_.after = After::comma;
    } else if (is_list(inside)) {
      element(inside);
    } else {
      member();
    }
  }

  void enter(Wrapper wrapper) {
    if (at_.inside.size() == kDeepestWrapper) json_.fail("records are nested over 32 deep");
    if (is_list(wrapper)) {
      json_.expect('[', "a list should start here");
    } else {
      json_.expect('{', "an object should start here");
    }
    at_.inside.push_back(wrapper);
    at_.after = After::opening;
  }

  void leave() {
    const Wrapper left = at_.inside.back();
    if (left == Wrapper::group || left == Wrapper::document) records_.group_end();
    at_.inside.pop_back();
    at_.after = After::value;
  }

  void document() {
    if (json_.peek() == '[') return enter(Wrapper::documents);
    const char* const start = json_.position();
    const bool is_row = records_.row([this](std::string_view key, bool first_known) {
      // A row may have a result or data of its own.
      const char first = json_.peek();
      if (first != '[' && first != '{') return false;
      if (key == "processes" || key == "resourceMetrics") return true;
      const std::optional<Wrapper> wrapper = wrapper_named(key, first);
      if (!wrapper || !(first_known || key == "spans")) return false;
      return is_list(*wrapper) ? first == '[' : starts_with_wrapper(json_);
    });
    if (!is_row) return enter(Wrapper::document);
    note_landmark(start);
    at_.after = After::value;
  }

  void element(Wrapper list) {
    if (list == Wrapper::documents) return document();
    if (list == Wrapper::groups) return enter(Wrapper::group);
    if (list == Wrapper::scopes) return enter(Wrapper::scope);
    if (list == Wrapper::logs) {
      records_.log();
    } else {
      const char* const start = json_.position();
      records_.span();
      note_landmark(start);
    }
    at_.after = After::value;
  }

  void member() {
    const std::string_view key = json_.key();
    if (key == "resource") {
      records_.resource();
    } else if (key == "scope" || key == "instrumentationLibrary") {
      records_.scope();
    } else if (key == "processes") {
      records_.processes();
    } else if (const std::optional<Wrapper> wrapper = wrapper_named(key, json_.peek())) {
      return enter(*wrapper);
    } else {
      json_.skip();
    }
    at_.after = After::value;
  }

  void note_landmark(const char* start) {
    if (landmark_ == nullptr) return;
    const std::string_view record(start, json_.position());
    if (!record.contains(':')) return;
    *landmark_ = {.opening = std::string(record.substr(0, record.find(':') + 1)),
                  .before = last_mark_in({text_.begin(), start}),
                  .inside = at_.inside};
  }

  std::string_view text_;
  JsonCursor json_;
  JsonRecords records_;
  Batch& batch_;
  JsonPosition at_;
  std::optional<Landmark>* landmark_;
};

}  // namespace

std::optional<std::size_t> Landmark::last_in(std::string_view text) const {
  for (std::size_t at = text.rfind(opening); at != std::string_view::npos && at > 0;
       at = text.rfind(opening, at - 1)) {
    if (last_mark_in(text.substr(0, at)) == before) return at;
  }
  return std::nullopt;
}

Walked walk_json(std::string_view text, JsonPosition from, const Vocabulary& vocabulary,
                 Batch& batch, std::optional<Landmark>* landmark) {
  batch.clear();
  return Walker(text, std::move(from), vocabulary, batch, landmark).walk();
}

}  // namespace gputally::otlp
