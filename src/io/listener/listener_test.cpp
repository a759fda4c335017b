#include "io/listener/listener.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "io/listener/access.h"

namespace gputally::listener {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// Answers each request with its own body.
class Echo : public testing::Test {
 protected:
  Echo()
      : listener_(*Listener::open("127.0.0.1:0", {.body_bytes = 64, .all_body_bytes = 1024})),
        thread_([this] {
          listener_.serve(
              {.screen = [](const Request&) { return std::nullopt; },
               .answer =
                   [](const Request& request, const Reply& reply) {
                     reply(std::make_shared<const Response>(Response{.body = request.body}));
                   }});
        }) {}
  ~Echo() override { std::raise(SIGTERM); }

  // Sends `bytes` in pieces of that size, and gives all that comes back.
  std::string exchange(std::string_view bytes, std::size_t piece = SIZE_MAX) {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port_), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(connect(socket, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    while (!bytes.empty()) {
      const std::size_t size = std::min(piece, bytes.size());
      send(socket, bytes.data(), size, MSG_NOSIGNAL);
      bytes.remove_prefix(size);
    }
    shutdown(socket, SHUT_WR);
    std::string reply;
    for (char letter = 0; read(socket, &letter, 1) == 1;) {
      reply += letter;
    }
    close(socket);
    return reply;
  }

 private:
  Listener listener_;
  int port_ = std::stoi(listener_.address().substr(listener_.address().find(':') + 1));
  std::jthread thread_;
};

constexpr std::string_view kChunked =
    "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n4;x=y\r\n two\r\n0\r\n\r\n";

TEST_F(Echo, ReadsABodyHoweverItIsCut) {
  for (const std::size_t piece : {1, 2, 7, 1000}) {
    EXPECT_THAT(exchange(kChunked, piece), EndsWith("\r\n\r\none two")) << piece;
  }
}

TEST_F(Echo, AnswersPipelinedRequestsInOrder) {
  const std::string reply = exchange(
      "POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\nfirstPOST / HTTP/1.1\r\nContent-Length: "
      "4\r\n\r\nlast");
  EXPECT_THAT(reply, HasSubstr("firstHTTP/1.1 200 OK"));
  EXPECT_THAT(reply, EndsWith("last"));
}

TEST_F(Echo, RefusesWhatItCannotTake) {
  struct Case {
    std::string_view name;
    std::string request;
    std::string_view status;
  };
  const std::string post = "POST / HTTP/1.1\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  const Case cases[] = {
      {"a body too large", post + "Content-Length: 99999999999\r\n\r\n", "413"},
      {"chunks too large together",
       chunked + "40\r\n" + std::string(64, 'x') + "\r\n1\r\nx\r\n0\r\n\r\n", "413"},
      {"a chunk's endless header", chunked + "1;" + std::string(40'000, 'x'), "431"},
      {"headers too large", post + "X: " + std::string(20'000, 'x') + "\r\n\r\n", "431"},
      {"two lengths", post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "400"},
      {"another protocol", "\x16\x03\x01 hello\r\n\r\n", "400"},
  };
  for (const Case& one : cases) {
    EXPECT_THAT(exchange(one.request), StartsWith("HTTP/1.1 " + std::string(one.status)))
        << one.name;
  }
}

TEST_F(Echo, OutlivesDamagedRequests) {
  std::mt19937 dice(9);
  for (int round = 0; round < 300; ++round) {
    std::string request(kChunked);
    request[dice() % request.size()] = static_cast<char>(dice());
    exchange(request.substr(0, request.size() - (dice() % 8)));
  }
  // More than the limit on all bodies has been set aside by now, unless it was given back.
  EXPECT_THAT(exchange(kChunked), EndsWith("one two"));
}

TEST(Networks, HoldOnlyTheirAddresses) {
  struct Case {
    std::string network;
    std::string address;
    bool inside;
  };
  const Case cases[] = {
      {"10.1.0.0/17", "10.1.127.9", true},     {"10.1.0.0/17", "10.1.128.0", false},
      {"10.1.2.3", "10.1.2.3", true},          {"10.1.2.3", "10.1.2.4", false},
      {"10.0.0.0/8", "::ffff:10.0.0.1", true}, {"0.0.0.0/0", "fd00::1", false},
      {"fd00::/8", "fd12::1", true},           {"::1", "127.0.0.1", false}};
  for (const Case& one : cases) {
    EXPECT_EQ(Network::parse(one.network)->contains(one.address), one.inside)
        << one.network << " " << one.address;
  }
  for (const char* text : {"", "proxy", "10.0.0.0/33", "10.0.0.0/", "10.0.0/8", "::/1.5"}) {
    EXPECT_FALSE(Network::parse(text)) << text;
  }
}

TEST(Grants, AddUpAndNeverQuoteAToken) {
  const Result<Grants> grants = parse_grants(
      "Role;Token;Team\nRead_Team;0123456789abcdef;a\n\nwrite;0123456789abcdef;\n", "tokens");
  ASSERT_TRUE(grants);
  const auto viewer =
      identify({.headers = {{"authorization", "bearer 0123456789abcdef"}}}, *grants, {});
  ASSERT_TRUE(viewer);
  EXPECT_TRUE(viewer->writes && viewer->sees("a") && !viewer->sees("b") && !viewer->sees(""));
  EXPECT_FALSE(identify({}, *grants, {}));

  for (const char* text : {"sesame-0123456789", "token,role\nread-all,sesame-0123456789",
                           "token,role\nsesame,read-all", "token,role\n\"sesame-0123456789,write",
                           "token,role,team\nsesame-0123456789,write,a", "token,role\n"}) {
    const Result<Grants> refused = parse_grants(text, "tokens");
    ASSERT_FALSE(refused) << text;
    EXPECT_THAT(refused.error().message + refused.error().hint, Not(HasSubstr("sesame")));
  }
}

}  // namespace
}  // namespace gputally::listener
