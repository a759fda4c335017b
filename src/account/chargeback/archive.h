#pragma once

#include <memory>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "base/core/calendar.h"
#include "base/core/money.h"

// Structs as protobuf messages. `Stored<T>::fields` lists a struct's members once, for writing and
// for reading, and their places in that list are their field numbers.
namespace gputally::chargeback::archive {

template <class T>
struct Stored;

template <class T>
constexpr bool kIsVarint = std::is_enum_v<T> || (std::is_integral_v<T> && sizeof(T) <= 8);

class Writer {
 public:
  explicit Writer(protozero::pbf_writer& message) : message_(&message) {}

  template <class... Members>
  void operator()(const Members&... members) {
    protozero::pbf_tag_type tag = 0;
    (put(++tag, members), ...);
  }

 private:
  using Tag = protozero::pbf_tag_type;

  void put(Tag tag, const std::string& text) { message_->add_string(tag, text); }
  void put(Tag tag, double number) { message_->add_double(tag, number); }
  void put(Tag tag, Instant instant) { put(tag, unix_ms(instant)); }
  void put(Tag tag, const Calendar& calendar) { put(tag, calendar.zone_name()); }

  template <class T>
  void put(Tag tag, const std::optional<T>& value) {
    if (value) put(tag, *value);
  }
  template <class T>
  void put(Tag tag, const std::shared_ptr<const T>& value) {
    if (value) put(tag, *value);
  }
  template <class T>
  void put(Tag tag, const std::vector<T>& values) {
    for (const T& value : values) {
      put(tag, value);
    }
  }

  template <class T>
  void put(Tag tag, const T& value) {
    if constexpr (kIsVarint<T>) {
      message_->add_sint64(tag, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_same_v<T, __int128>) {
      put(tag, bytes_of(value));
    } else {
      std::string bytes;
      protozero::pbf_writer message(bytes);
      Writer writer(message);
      Stored<T>::fields(writer, value);
      message_->add_message(tag, bytes);
    }
  }

  // Little-endian and signed, without the high bytes that only repeat the sign.
  static std::string bytes_of(__int128 number) {
    std::string bytes;
    for (__int128 sign = 0; number != sign; number >>= 8) {
      bytes.push_back(static_cast<char>(number & 0xFF));
      sign = (number & 0x80) != 0 ? -1 : 0;
    }
    return bytes;
  }

  protozero::pbf_writer* message_;
};

// Throws protozero::exception where the bytes are not what a Writer gave.
class Reader {
 public:
  explicit Reader(protozero::pbf_reader message) : message_(message) {}

  template <class... Members>
  void operator()(Members&... members) {
    (forget(members), ...);
    while (message_.next()) {
      protozero::pbf_tag_type tag = 0;
      const bool known = ((++tag == message_.tag() && (get(members), true)) || ...);
      if (!known) message_.skip();
    }
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& next(Wire wire) {
    if (message_.wire_type() != wire) throw protozero::invalid_tag_exception();
    return message_;
  }

  // What was not written was absent, whatever a new struct starts with.
  template <class T>
  static void forget(std::optional<T>& value) {
    value.reset();
  }
  static void forget(auto& /*value*/) {}

  void get(std::string& text) { text = next(Wire::length_delimited).get_string(); }
  void get(double& number) { number = next(Wire::fixed64).get_double(); }
  void get(Instant& instant) { instant = from_unix_ms(next(Wire::varint).get_sint64()); }

  void get(Calendar& calendar) {
    const Result<Calendar> zone = Calendar::in_zone(next(Wire::length_delimited).get_string());
    if (!zone) throw protozero::invalid_tag_exception();
    calendar = *zone;
  }

  void get(__int128& number) {
    const std::string bytes = next(Wire::length_delimited).get_string();
    if (bytes.size() > sizeof(number)) throw protozero::invalid_length_exception();
    number = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? -1 : 0;
    for (std::size_t place = bytes.size(); place > 0; --place) {
      number = (number << 8) | static_cast<unsigned char>(bytes[place - 1]);
    }
  }

  template <class T>
  void get(std::optional<T>& value) {
    get(value.emplace());
  }
  template <class T>
  void get(std::shared_ptr<const T>& value) {
    const auto made = std::make_shared<T>();
    get(*made);
    value = made;
  }
  template <class T>
  void get(std::vector<T>& values) {
    get(values.emplace_back());
  }

  template <class T>
  void get(T& value) {
    if constexpr (kIsVarint<T>) {
      value = static_cast<T>(next(Wire::varint).get_sint64());
    } else {
      Reader reader(next(Wire::length_delimited).get_message());
      Stored<T>::fields(reader, value);
    }
  }

  protozero::pbf_reader message_;
};

}  // namespace gputally::chargeback::archive
