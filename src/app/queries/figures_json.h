#pragma once

#include "app/queries/json_parts.h"
#include "app/queries/view.h"

// The JSON of a bill and of an explanation, for commands that add to it.
namespace gputally::queries {

Json bill_document(const billing::Bill& bill, const ViewOptions& options);
Json explanation_document(const billing::Explanation& explanation, const ViewOptions& options);

}  // namespace gputally::queries
