#include "io/prometheus/json_file.h"

#include <fmt/core.h>

#include <vector>

#include "io/prometheus/json_reply.h"
#include "io/prometheus/names.h"

namespace gputally::prometheus {
namespace {

// Finds where each top-level value ends. simdjson does not say on which line a fault lies, and can
// refuse nothing before it has all of the text.
class JsonFile {
 public:
  JsonFile(const std::string& place, SeriesTable& table) : place_(place), table_(table) {}

  Result<void> add(std::string_view bytes) {
    while (!bytes.empty()) {
      if (depth_ == 0) TRY(skip_to_value(bytes));
      if (bytes.empty()) break;
      const std::size_t length = scan(bytes);
      value_.append(bytes.substr(0, length));
      bytes.remove_prefix(length);
      TRY(check_limits());
      if (depth_ == 0) TRY(read_value());
    }
    return {};
  }

  [[nodiscard]] Result<void> finish() const {
    if (depth_ == 0) return {};
    return here(bad_input("the file is cut short in the middle of its JSON", kSaveAgain).error());
  }

  [[nodiscard]] std::unexpected<Error> here(const Error& error) const { return at(line_, error); }

 private:
  Result<void> skip_to_value(std::string_view& bytes) {
    for (; !bytes.empty() && bytes[0] != '{' && bytes[0] != '['; bytes.remove_prefix(1)) {
      if (bytes[0] == '\n') ++line_;
      if (std::string_view(" \t\r\n").contains(bytes[0]) || kByteOrderMark.contains(bytes[0])) {
        continue;
      }
      return refuse(fmt::format("expected another JSON reply, but found '{}'", excerpt(bytes, 40)),
                    "Remove what is not a reply, or give it as a file of its own.");
    }
    first_line_ = line_;
    return {};
  }

  // The number of `bytes` that belong to the current value.
  std::size_t scan(std::string_view bytes) {
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      const char byte = bytes[index];
      if (byte == '\n') ++line_;
      if (in_string_) {
        in_string_ = escaped_ || byte != '"';
        escaped_ = !escaped_ && byte == '\\';
        if (++string_bytes_ > kMaxLineBytes) return index + 1;
      } else if (byte == '"') {
        in_string_ = true;
        string_bytes_ = 0;
      } else if (byte == '{' || byte == '[') {
        if (++depth_ > kMaxJsonDepth) return index + 1;
      } else if (byte == '}' || byte == ']') {
        if (--depth_ == 0) return index + 1;
      }
    }
    return bytes.size();
  }

  [[nodiscard]] Result<void> check_limits() const {
    constexpr const char* kCheck = "Check that this is a reply of the Prometheus API.";
    if (depth_ > kMaxJsonDepth) {
      return refuse(fmt::format("the JSON is nested more than {} deep", kMaxJsonDepth), kCheck);
    }
    if (string_bytes_ > kMaxLineBytes) {
      return refuse(fmt::format("a string is longer than {} MiB", kMaxLineBytes / kMebibyte),
                    kCheck);
    }
    if (value_.size() > kMaxJsonBytes) {
      return refuse(fmt::format("one reply is larger than {} MiB", kMaxJsonBytes / kMebibyte),
                    "Save shorter periods. Any number of replies may follow one another.");
    }
    return {};
  }

  Result<void> read_value() {
    const auto remarks = read_json_reply(value_, kAllTime, table_);
    if (!remarks) return at(first_line_, remarks.error());
    value_.clear();
    return {};
  }

  [[nodiscard]] std::unexpected<Error> refuse(std::string message, std::string hint) const {
    return here(bad_input(std::move(message), std::move(hint)).error());
  }

  [[nodiscard]] std::unexpected<Error> at(std::size_t line, const Error& error) const {
    return std::unexpected(error.at(fmt::format("{}:{}", place_, line)));
  }

  const std::string& place_;
  SeriesTable& table_;
  std::string value_;
  std::size_t line_ = 1;
  std::size_t first_line_ = 1;
  std::size_t depth_ = 0;
  std::size_t string_bytes_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

Result<void> read_json_file(Input& input, const std::string& place, SeriesTable& table) {
  JsonFile file(place, table);
  std::vector<char> buffer(65'536);
  while (true) {
    const Result<std::size_t> count = input.read(buffer);
    if (!count) return file.here(count.error());
    if (*count == 0) return file.finish();
    TRY(file.add({buffer.data(), *count}));
  }
}

}  // namespace gputally::prometheus
