#pragma once

#include <string>
#include <vector>

#include "app/queries/figures_words.h"

// The parts that bills and explanations share in a terminal.
namespace gputally::queries {

// The notices and a blank line after them, or nothing.
std::string notices_text(const billing::Scope& scope, const ViewOptions& options,
                         const std::vector<Notice>& more = {});

struct Note {
  std::string term;
  std::string meaning;
};

// Terms in one column, and their meanings wrapped beside them.
std::string notes_text(const std::vector<Note>& notes);

std::string facts_text(const std::vector<Fact>& facts);

}  // namespace gputally::queries
