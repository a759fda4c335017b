#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

#include "io/listener/listener.h"
#include "io/listener/stream.h"

namespace gputally::listener {
namespace {

namespace asio = boost::asio;
namespace ssl = asio::ssl;

class TlsStream : public Stream {
 public:
  TlsStream(Socket socket, std::shared_ptr<ssl::context> context)
      : context_(std::move(context)), stream_(std::move(socket), *context_) {}

  void read_some(asio::mutable_buffer into, Done done) override {
    if (std::exchange(greeted_, true)) return stream_.async_read_some(into, std::move(done));
    const auto then_read = [this, into, done](boost::system::error_code error) {
      if (error) return done(error, 0);
      read_some(into, done);
    };
    stream_.async_handshake(ssl::stream_base::server, then_read);
  }

  void write(const Buffers& all, Done done) override {
    asio::async_write(stream_, all, std::move(done));
  }

  Socket& socket() override { return stream_.next_layer(); }

 private:
  std::shared_ptr<ssl::context> context_;  // It may be replaced while this connection lasts.
  ssl::stream<Socket> stream_;
  bool greeted_ = false;
};

class Certificate : public Tls {
 public:
  explicit Certificate(std::shared_ptr<ssl::context> context) : context_(std::move(context)) {}

  [[nodiscard]] std::unique_ptr<Stream> wrap(Socket socket) const override {
    return std::make_unique<TlsStream>(std::move(socket), context_);
  }

 private:
  std::shared_ptr<ssl::context> context_;
};

}  // namespace

Result<std::shared_ptr<const Tls>> make_tls(const std::string& chain_pem,
                                            const std::string& key_pem) {
  const auto refuse = [](const std::string& cause) {
    return bad_input(cause, "Give a certificate chain and its unencrypted key, both in PEM.");
  };
  auto context = std::make_shared<ssl::context>(ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  // Or OpenSSL would ask the terminal for an encrypted key's password.
  context->set_password_callback([](std::size_t, ssl::context::password_purpose) { return ""; });
  boost::system::error_code error;
  if (context->use_certificate_chain(asio::buffer(chain_pem), error)) {
    return refuse("the certificate cannot be read: " + error.message());
  }
  if (context->use_private_key(asio::buffer(key_pem), ssl::context::pem, error) ||
      SSL_CTX_check_private_key(context->native_handle()) != 1) {
    return refuse("the key cannot be read, or is not the certificate's");
  }
  return std::make_shared<const Certificate>(std::move(context));
}

}  // namespace gputally::listener
