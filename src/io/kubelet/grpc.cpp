#include "io/kubelet/grpc.h"

#include <fmt/core.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/core/text.h"

namespace gputally::kubelet {
namespace {

// A message follows one byte for compression and four for its length.
constexpr std::size_t kPrefixBytes = 5;
constexpr std::size_t kMostBytes = std::size_t{16} << 20U;

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

struct Exchange {
  int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  std::string body, status, remark;
  bool closed = false;

  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { close(socket); }
};

ssize_t on_send(nghttp2_session* /*session*/, const std::uint8_t* bytes, std::size_t size,
                int /*flags*/, void* exchange) {
  const ssize_t sent = send(static_cast<Exchange*>(exchange)->socket, bytes, size, MSG_NOSIGNAL);
  if (sent >= 0) return sent;
  return errno == EAGAIN ? NGHTTP2_ERR_WOULDBLOCK : NGHTTP2_ERR_CALLBACK_FAILURE;
}

int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
              const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
              std::size_t value_size, std::uint8_t /*flags*/, void* user) {
  auto& exchange = *static_cast<Exchange*>(user);
  if (as_text(name, name_size) == "grpc-status") exchange.status = as_text(value, value_size);
  if (as_text(name, name_size) == "grpc-message") exchange.remark = as_text(value, value_size);
  return 0;
}

int on_data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t /*stream*/,
            const std::uint8_t* bytes, std::size_t size, void* exchange) {
  static_cast<Exchange*>(exchange)->body += as_text(bytes, size);
  return 0;
}

int on_close(nghttp2_session* /*session*/, std::int32_t /*stream*/, std::uint32_t /*error*/,
             void* exchange) {
  static_cast<Exchange*>(exchange)->closed = true;
  return 0;
}

ssize_t empty_message(nghttp2_session* /*session*/, std::int32_t /*stream*/, std::uint8_t* bytes,
                      std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                      void* /*exchange*/) {
  if (room < kPrefixBytes) return NGHTTP2_ERR_CALLBACK_FAILURE;
  std::memset(bytes, 0, kPrefixBytes);
  *flags |= NGHTTP2_DATA_FLAG_EOF;
  return kPrefixBytes;
}

using Session = std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)>;

Session start_session(Exchange& exchange, const std::string& method) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
  nghttp2_session* session = nullptr;
  nghttp2_session_client_new(&session, callbacks, &exchange);
  nghttp2_session_callbacks_del(callbacks);

  const std::array headers{header(":method", "POST"),
                           header(":scheme", "http"),
                           header(":path", method),
                           header(":authority", "localhost"),
                           header("content-type", "application/grpc"),
                           header("te", "trailers")};
  const nghttp2_data_provider request{.read_callback = empty_message};
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
  nghttp2_submit_request(session, nullptr, headers.data(), headers.size(), &request, nullptr);
  return {session, nghttp2_session_del};
}

Result<void> connect_to(const Exchange& exchange, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return failure("the path is too long for a socket");
  path.copy(address.sun_path, path.size());
  if (connect(exchange.socket, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return failure(fmt::format("cannot connect: {}", std::strerror(errno)));
  }
  return {};
}

Result<void> converse(Exchange& exchange, const std::string& method, Duration timeout) {
  using Clock = std::chrono::steady_clock;
  const Session session = start_session(exchange, method);
  const Clock::time_point deadline = Clock::now() + timeout;
  std::array<std::uint8_t, 16'384> buffer{};
  while (!exchange.closed) {
    if (nghttp2_session_send(session.get()) != 0) return failure("the connection was dropped");
    const auto left = std::chrono::ceil<Duration>(deadline - Clock::now()).count();
    if (left <= 0) return failure("no answer in time");
    pollfd readable{.fd = exchange.socket, .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(left)) <= 0) continue;
    const ssize_t size = read(exchange.socket, buffer.data(), buffer.size());
    if (size <= 0) return failure("the connection was dropped");
    if (nghttp2_session_mem_recv(session.get(), buffer.data(), size) < 0) {
      return failure("the answer is not HTTP/2");
    }
    if (exchange.body.size() > kMostBytes) return failure("the answer is larger than 16 MiB");
  }
  return {};
}

bool is_one_message(std::string_view body) {
  if (body.size() < kPrefixBytes || body[0] != 0) return false;
  std::size_t length = 0;
  for (const unsigned char byte : body.substr(1, 4))
    length = length << 8U | byte;
  return length == body.size() - kPrefixBytes;
}

}  // namespace

Result<std::string> call(const std::string& socket, const std::string& method, Duration timeout) {
  Exchange exchange;
  TRY(connect_to(exchange, socket));
  TRY(converse(exchange, method, timeout));
  if (!exchange.status.empty() && exchange.status != "0") {
    return failure(printable(
        fmt::format("gRPC status {}: {}", exchange.status, exchange.remark.substr(0, 200))));
  }
  if (exchange.status.empty() || !is_one_message(exchange.body)) {
    return failure("the answer was cut short, or is not gRPC");
  }
  return exchange.body.substr(kPrefixBytes);
}

}  // namespace gputally::kubelet
