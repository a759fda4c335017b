#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "account/chargeback/account.h"

// A closed month as bytes, compressed and with a checksum. Decoding gives nothing for bytes that
// encoding cannot have given.
namespace gputally::chargeback {

std::string encode(const Account& account);
std::optional<Account> decode_account(std::string_view packed);

std::string encode(const std::vector<billing::Stretch>& stretches);
std::optional<std::vector<billing::Stretch>> decode_stretches(std::string_view packed);

}  // namespace gputally::chargeback
