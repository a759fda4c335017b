#pragma once

#include <functional>
#include <string>

#include "base/render/table.h"

namespace gputally::render {

// The address that a cell leads to, or empty for none.
using Links =
    std::function<std::string(const Table& table, const Table::Row& row, std::size_t column)>;

// `links` may be null.
Markup to_html(const Table& table, const Links& links);

}  // namespace gputally::render
