#pragma once

#include <string>

#include "app/queries/view.h"
#include "optimise/capacity/memo.h"

namespace gputally::memo {

std::string memo_text(const capacity::Memo& memo, const queries::ViewOptions& options);
std::string memo_json(const capacity::Memo& memo, const queries::ViewOptions& options);
std::string memo_page(const capacity::Memo& memo, const queries::ViewOptions& options);

}  // namespace gputally::memo
