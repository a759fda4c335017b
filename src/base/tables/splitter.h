#pragma once

#include <csv.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputally::tables {

// Cuts lines into cells. A quoted cell may run over several lines.
class Splitter {
 public:
  enum class State : std::uint8_t { row, in_quotes, stray_quote };

  explicit Splitter(char delimiter) {
    // Strictly, because a quote that is never closed would otherwise swallow rows in silence.
    csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  // Appends the cells that `line` completes. It comes without its line end.
  State add(std::string_view line, std::vector<std::string>& cells) {
    Output output{&cells};
    for (const std::string_view part : {line, std::string_view("\n")}) {
      if (csv_parse(&parser_, part.data(), part.size(), on_cell, on_row, &output) != part.size()) {
        return State::stray_quote;
      }
    }
    return output.complete ? State::row : State::in_quotes;
  }

 private:
  struct Output {
    std::vector<std::string>* cells = nullptr;
    bool complete = false;
  };

  static void on_cell(void* text, std::size_t size, void* output) {
    static_cast<Output*>(output)->cells->emplace_back(
        std::string_view(static_cast<const char*>(text), size));
  }
  static void on_row(int /*terminator*/, void* output) {
    static_cast<Output*>(output)->complete = true;
  }

  csv_parser parser_{};
};

}  // namespace gputally::tables
