#pragma once

#include "app/terminal/flags.h"

namespace gputally::server {

void add_serve(cli::Command program);

}  // namespace gputally::server
