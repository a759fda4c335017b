#include "io/nvml/smi_xml.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <pugixml.hpp>

#include "base/core/gpu_catalogue.h"
#include "base/core/text.h"

namespace gputally::nvml {
namespace {

constexpr std::size_t kMostBytes = std::size_t{16} << 20U;
constexpr const char* kHint = "Save one reading with `nvidia-smi -q -x > FILE`.";

// The number in "25.58 W". "N/A" and "Insufficient Permissions" have none.
std::optional<double> amount(pugi::xml_node node, std::string_view unit = {}) {
  const std::string_view text = trimmed(node.child_value());
  if (!text.ends_with(unit)) return std::nullopt;
  const auto number = parse_number(trimmed(text.substr(0, text.size() - unit.size())));
  return number >= 0 && number < 4e9 ? number : std::nullopt;
}

std::optional<std::uint32_t> whole_number(pugi::xml_node node) {
  const auto number = amount(node);
  if (!number || *number != std::floor(*number)) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

std::optional<std::uint64_t> bytes(pugi::xml_node node) {
  const auto mebibytes = amount(node, "MiB");
  if (!mebibytes) return std::nullopt;
  return static_cast<std::uint64_t>(*mebibytes * kMiB);
}

Memory memory_of(pugi::xml_node owner) {
  const pugi::xml_node usage = owner.child("fb_memory_usage");
  return {bytes(usage.child("total")), bytes(usage.child("reserved")), bytes(usage.child("used")),
          bytes(usage.child("free"))};
}

std::optional<double> watts_of(pugi::xml_node gpu) {
  for (const char* path : {"gpu_power_readings/power_draw", "gpu_power_readings/average_power_draw",
                           "gpu_power_readings/instant_power_draw", "power_readings/power_draw"}) {
    if (const auto watts = amount(gpu.first_element_by_path(path), "W")) return watts;
  }
  return std::nullopt;
}

// The file does not name profiles. On these models an instance has a copy engine for each compute
// slice, and its name has the card's size in eighths.
std::string profile_of(pugi::xml_node device, const Memory& memory, const Card& card) {
  const auto is_model = [&](std::string_view name) { return model_matches(name, card.model); };
  const auto engines =
      whole_number(device.first_element_by_path("device_attributes/shared/copy_engine_count"));
  if (!std::ranges::any_of(std::array{"A100", "H100", "H200"}, is_model)) return {};
  if (!engines || !memory.total || card.memory.total <= 0U) return {};
  const auto card_bytes = static_cast<double>(*card.memory.total);
  const double eighths = std::ceil(8 * static_cast<double>(*memory.total) / card_bytes);
  return fmt::format("{}g.{}gb", std::min(*engines, 7U),
                     std::round(eighths / 8 * std::ceil(card_bytes / kGiB)));
}

void add_instances(pugi::xml_node gpu, Card& card) {
  for (const pugi::xml_node device : gpu.child("mig_devices").children("mig_device")) {
    const auto instance = whole_number(device.child("gpu_instance_id"));
    if (!instance || std::ranges::count(card.units, instance, &Unit::instance) > 0) continue;
    const Memory memory = memory_of(device);
    card.units.push_back(
        {.instance = instance, .profile = profile_of(device, memory, card), .memory = memory});
  }
}

void add_processes(pugi::xml_node list, Card& card) {
  // A list that could not be had is missing, or says "N/A".
  const std::string_view remark = trimmed(list.child_value());
  bool complete = !list.empty() && (remark.empty() || remark == "None");
  for (const pugi::xml_node entry : list.children("process_info")) {
    const auto pid = whole_number(entry.child("pid"));
    const auto instance = card.mig ? whole_number(entry.child("gpu_instance_id")) : std::nullopt;
    const auto unit = std::ranges::find(card.units, instance, &Unit::instance);
    if (pid && unit != card.units.end()) {
      add_once(unit->processes, {.pid = *pid, .memory = bytes(entry.child("used_memory"))});
    } else {
      complete = false;
    }
  }
  for (Unit& unit : card.units)
    unit.all_processes = complete;
}

Card card_of(pugi::xml_node gpu, std::uint32_t index) {
  Card card{.index = index,
            .minor = whole_number(gpu.child("minor_number")),
            .uuid = printable(trimmed(gpu.child_value("uuid"))),
            .model = printable(trimmed(gpu.child_value("product_name"))),
            .memory = memory_of(gpu),
            .watts = watts_of(gpu),
            .mig = trimmed(gpu.child("mig_mode").child_value("current_mig")) == "Enabled"};
  if (card.mig) {
    add_instances(gpu, card);
  } else {
    const auto ratio = [&](const char* name) {
      return ratio_of_percent(amount(gpu.child("utilization").child(name), "%"));
    };
    card.units.push_back(
        {.memory = card.memory,
         .activity = {.busy = ratio("gpu_util"), .bandwidth = ratio("memory_util")}});
  }
  add_processes(gpu.child("processes"), card);
  return card;
}

}  // namespace

Result<Reading> parse_smi_xml(std::string_view text, const std::string& name) {
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(text.data(), text.size()); !parsed) {
    const auto line = 1 + std::ranges::count(text.substr(0, parsed.offset), '\n');
    return bad_input(fmt::format("{}:{}: not XML: {}", name, line, parsed.description()), kHint);
  }
  const pugi::xml_node log = document.child("nvidia_smi_log");
  if (!log.child("gpu")) return bad_input(name + ": there is no <gpu> in <nvidia_smi_log>", kHint);
  if (!log.next_sibling("nvidia_smi_log").empty()) {
    return bad_input(name + ": holds several readings", kHint);
  }

  Reading reading;
  std::uint32_t index = 0;
  for (const pugi::xml_node gpu : log.children("gpu")) {
    Card card = card_of(gpu, index++);
    if (card.uuid.starts_with("GPU-")) {
      reading.cards.push_back(std::move(card));
    } else {
      reading.faults.push_back({"card_lost", name + " gives the card no UUID", card.index});
    }
  }
  return reading;
}

Result<Reading> read_smi_xml(const std::string& path) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string text;
  std::array<char, 16'384> buffer{};
  while (file && text.size() <= kMostBytes) {
    file.read(buffer.data(), buffer.size());
    text.append(buffer.data(), file.gcount());
  }
  if (text.size() > kMostBytes) return bad_input(path + ": larger than 16 MiB", kHint);
  if (!file.eof()) {
    return bad_input(fmt::format("{}: cannot read: {}", path, std::strerror(errno)), kHint);
  }
  return parse_smi_xml(text, path == "-" ? "standard input" : path);
}

}  // namespace gputally::nvml
