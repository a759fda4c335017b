#include "io/http/client.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "io/http/url.h"

namespace gputally::http {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string reply(int status, std::string_view body = "", std::string_view headers = "") {
  return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, headers,
                     body.size(), body);
}

// A whole reply but for its last byte. The server hangs up after it.
const std::string kCutReply = "HTTP/1.1 200 X\r\nContent-Length: 5\r\n\r\nlost";

// Answers each GET on loopback with the next of `replies`, then stops listening.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies) : replies_(std::move(replies)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener_, generic, size), 0);
    listen(listener_, 1);
    getsockname(listener_, generic, &size);
    url = fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }

  ~ScriptedServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::string url;
  std::atomic<int> connections = 0;

 private:
  void serve() {
    std::array<char, 4096> request{};
    auto next = replies_.begin();
    while (next != replies_.end()) {
      const int peer = accept(listener_, nullptr, nullptr);
      if (peer < 0) return;
      ++connections;
      while (next != replies_.end() && read(peer, request.data(), request.size()) > 0) {
        const std::string& answer = *next++;
        if (next == replies_.end()) shutdown(listener_, SHUT_RDWR);
        send(peer, answer.data(), answer.size(), MSG_NOSIGNAL);
        if (answer == kCutReply) break;
      }
      close(peer);
    }
  }

  std::vector<std::string> replies_;
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::thread thread_;
};

class HttpClient : public testing::Test {
 protected:
  void SetUp() override { setenv("no_proxy", "*", 1); }

  Client client() {
    options.sleep = [this](Duration pause) { pauses.push_back(pause.count()); };
    return *Client::create(options);
  }

  ClientOptions options;
  std::vector<std::int64_t> pauses;
};

TEST_F(HttpClient, BacksOffOnOneConnectionAndBoundsRetryAfter) {
  const ScriptedServer server({reply(502), reply(503), reply(429, "", "Retry-After: 7\r\n"),
                               reply(504, "", "Retry-After: 9999\r\n"), reply(200, "done")});
  EXPECT_EQ(client().send({.url = server.url})->body, "done");
  EXPECT_THAT(pauses, ElementsAre(500, 1000, 7000, 30'000));
  EXPECT_EQ(server.connections, 1);
}

TEST_F(HttpClient, GivesUpAfterItsRetries) {
  options.retries = 1;
  const ScriptedServer server({reply(429), reply(429, "slow down"), reply(200)});
  const Request request{.url = server.url};
  EXPECT_THAT(status_error(request, *client().send(request)).message,
              HasSubstr("HTTP 429 (after 2 attempts): slow down"));
}

TEST_F(HttpClient, StartsACutBodyAfresh) {
  const ScriptedServer server({kCutReply, reply(200, "whole")});
  EXPECT_EQ(client().send({.url = server.url})->body, "whole");
}

TEST_F(HttpClient, DoesNotRepeatWhatIsNotRepeatable) {
  const ScriptedServer server({kCutReply, reply(200)});
  EXPECT_THAT(client().send({.url = server.url, .repeatable = false}).error().message,
              HasSubstr("dropped"));
}

TEST_F(HttpClient, WaitsOnlyForAServerThatOnceAnswered) {
  const ScriptedServer server({reply(200, "", "Connection: close\r\n")});
  const Client acquainted = client();
  ASSERT_TRUE(acquainted.send({.url = server.url}));
  EXPECT_THAT(client().send({.url = server.url}).error().hint, HasSubstr("kubectl port-forward"));
  EXPECT_THAT(pauses, ElementsAre());
  EXPECT_FALSE(acquainted.send({.url = server.url}));
  EXPECT_THAT(pauses, ElementsAre(500, 1000, 2000, 4000));
}

TEST_F(HttpClient, RefusesAReplyBeyondItsLimit) {
  const ScriptedServer server({reply(200, "12345")});
  EXPECT_THAT(client().send({.url = server.url, .max_reply_bytes = 4}).error().message,
              HasSubstr("larger than 4 bytes"));
}

TEST_F(HttpClient, NamesARedirectAndFollowsNone) {
  const ScriptedServer server({reply(302, "", "Location: /login?state=secret\r\n"), reply(200)});
  const Request request{.url = server.url};
  EXPECT_THAT(status_error(request, *client().send(request)).message,
              testing::EndsWith("a redirect to " + server.url + "login"));
}

TEST_F(HttpClient, BlanksCredentialsThatTheServerQuotes) {
  options.bearer_token = "secret-token";
  options.headers = {"X-Key: secret-key"};
  const ScriptedServer server({reply(403, "secret-token and secret-key may not")});
  EXPECT_EQ(client().send({.url = server.url})->body, "*** and *** may not");
}

TEST(ClientOptions, AreRefusedWithoutShowingSecrets) {
  const std::vector<std::pair<std::string, ClientOptions>> cases{
      {"line break", {.bearer_token = "secret\r\nX: 1"}},
      {"no colon", {.basic_credentials = "secret"}},
      {"both", {.bearer_token = "secret", .basic_credentials = "a:secret"}},
      {"header 2", {.headers = {"A: 1", "B: secret\nC: 1"}}},
      {"header 1", {.headers = {"Bearer secret"}}},
      {"/no/such.pem: cannot be read", {.ca_file = "/no/such.pem"}},
      {"timeout", {.timeout = Duration::zero()}},
  };
  for (const auto& [want, options] : cases) {
    const auto client = Client::create(options);
    ASSERT_FALSE(client) << want;
    EXPECT_THAT(client.error().message, HasSubstr(want));
    EXPECT_THAT(client.error().message, Not(HasSubstr("secret")));
  }
}

TEST(Url, IsShownWithoutSecrets) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"https://me:secret@host:1/p?token=secret", "https://host:1/p"},
      {"http://me:se/cr@et@host", "http://host"},
      {"http://me:secret?x@host", "http://..."},
      {"http://host/p?to=a@secret", "http://host/p"},
      {"me:secret@host", "host"},
  };
  for (const auto& [url, want] : cases) {
    EXPECT_EQ(shown_url(url), want);
  }
}

TEST(Url, IsOnlyHttpOrHttps) {
  EXPECT_TRUE(check_url("HTTPS://host/p"));
  for (const char* url : {"", "host:1", "ftp://host", "http://", "http://host/\r\nX: 1"}) {
    EXPECT_FALSE(check_url(url)) << url;
  }
}

TEST(Url, FormsKeepTextAsText) {
  EXPECT_EQ(form_encoded({{"q", "a&b=+ é"}, {"t", "1.5"}}), "q=a%26b%3D%2B%20%C3%A9&t=1.5");
}

}  // namespace
}  // namespace gputally::http
