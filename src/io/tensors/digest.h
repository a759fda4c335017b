#pragma once

#include <string>
#include <string_view>

namespace gputally::tensors {

// XXH3's 128 bits, in hexadecimal. It keeps up with reading and catches mix-ups, but not forgery.
std::string digest_of(std::string_view bytes);

}  // namespace gputally::tensors
