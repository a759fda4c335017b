#pragma once

#include <optional>
#include <string_view>

#include "app/server/options.h"
#include "io/listener/listener.h"

// Takes spans, evaluations and verdicts into the ledger.
namespace gputally::server {

inline constexpr std::size_t kMostUnpackedBytes = std::size_t{64} << 20U;

bool is_receiver(std::string_view path);

// Refuses by its headers a request that could not be read.
std::optional<listener::Response> screen_upload(const listener::Request& request);

// Answers 200 only when all of it is on disk.
listener::Response receive(const listener::Request& request, const Options& options,
                           const Calendar& calendar);

}  // namespace gputally::server
