#pragma once

#include <string>

#include "app/server/asking.h"
#include "io/listener/listener.h"

// Results and errors as HTTP.
namespace gputally::server {

// `name` is that of the file, if the format is one to save.
listener::Response response_of(Document document, const std::string& name);

// As JSON, in a shape that OpenCost's and OTLP's clients read too.
listener::Response error_response(unsigned status, const Error& error);
listener::Response refusal(unsigned status, std::string message, std::string hint = {});

// As a JSON string.
std::string json_text(const std::string& text);

}  // namespace gputally::server
