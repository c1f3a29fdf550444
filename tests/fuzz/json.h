// Changes to JSON that leave it JSON.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "fuzz/fuzzer.h"

namespace wick::fuzz {

// Where a value stands in a text. It need not be valid JSON, and may be several documents.
struct JsonSpan {
  std::string_view key;  // Its name, or else that of the list that holds it.
  bool is_item;
  size_t start, begin, end;  // A member starts with its name, and its value begins after that.
};

inline std::vector<JsonSpan> spans_of(std::string_view text) {
  std::vector<JsonSpan> spans;
  std::vector<size_t> open;
  std::string_view key;
  size_t key_start = 0;
  for (size_t at = 0, end = 1; at < text.size(); at = end++) {
    const char c = text[at];
    if (c == ',' || c == ':' || c == ' ' || c == '\n') continue;
    if (c == '}' || c == ']') {
      if (!open.empty()) spans[open.back()].end = end, open.pop_back();
      continue;
    }
    if (c == '"') {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      end = std::min(end + 1, text.size());
    } else if (c != '{' && c != '[') {
      end = std::min(text.find_first_of(",]}\n", at), text.size());
    }
    if (c == '"' && end < text.size() && text[end] == ':') {
      key = text.substr(at + 1, end - at - 2);
      key_start = at;
      continue;
    }
    const bool is_member = !open.empty() && text[spans[open.back()].begin] == '{';
    if (!is_member) key = open.empty() ? "" : spans[open.back()].key;
    spans.push_back({key, !is_member, is_member ? key_start : at, at, end});
    if (c == '{' || c == '[') open.push_back(spans.size() - 1);
  }
  return spans;
}

// Changes a value, by preference one under a key of `favourites`.
inline void mutate_json(std::string& text, std::string_view other, Choices& choices,
                        std::initializer_list<std::string_view> favourites) {
  const std::vector<JsonSpan> spans = spans_of(text);
  if (spans.empty()) return;
  const auto find = [&](const std::vector<JsonSpan>& all, const auto& suits) {
    const JsonSpan* span = &choices.among(all);
    for (size_t tries = 0; tries < 2 * all.size() && !suits(*span); ++tries) span = &choices.among(all);
    return *span;
  };
  const std::string_view wanted = choices.below(4) != 0 ? choices.among(favourites) : "";
  const JsonSpan span = find(spans, [&](const JsonSpan& each) { return wanted.empty() || each.key == wanted; });
  const auto replace = [&](std::string_view value) { text.replace(span.begin, span.end - span.begin, value); };

  const char first = text[span.begin];
  const bool is_number = first == '-' || (first >= '0' && first <= '9');
  const size_t way = choices.below(16);
  if (way < 10 && is_number) {
    constexpr const char* kNumbers[] = {"0", "-1", "1", "2", "-2", "3", "4", "64", "65", "0.5", "1e30", "2147483648"};
    constexpr int64_t kHuge[] = {INT64_MAX, INT64_MIN, INT64_MAX - 1, int64_t{1} << 62, -(int64_t{1} << 61)};
    const int64_t nearby = std::strtoll(&text[span.begin], nullptr, 10) / 2 * 2 % 100 + int64_t(choices.below(5)) - 2;
    return replace(way < 5 ? choices.among(kNumbers) : std::to_string(way < 9 ? nearby : choices.among(kHuge)));
  }
  if (way < 10 && (first == 't' || first == 'f')) return replace(first == 't' ? "false" : "true");
  if (way == 10) {
    constexpr const char* kValues[] = {"null", "[]", "{}", R"("")", R"("\u001b")", R"("NaN")", "true", "[0]", "7"};
    return replace(choices.among(kValues));
  }
  if (way == 11 || (way == 0 && span.is_item)) {
    const bool is_last = span.end >= text.size() || text[span.end] != ',';
    const size_t start = span.start - (is_last && span.start > 0 && text[span.start - 1] == ',');
    text.erase(start, span.end + !is_last - start);
    return;
  }
  // A value that has the same place elsewhere.
  const std::string_view source = choices.below(2) == 0 ? other : text;
  const std::vector<JsonSpan> donors = source.data() == text.data() ? spans : spans_of(source);
  if (donors.empty()) return;
  const JsonSpan donor =
      find(donors, [&](const JsonSpan& each) { return each.key == span.key && each.is_item == span.is_item; });
  const std::string value(source.substr(donor.begin, donor.end - donor.begin));
  if (way >= 14 && span.is_item) {
    text.insert(span.begin, value + ',');
  } else {
    replace(value);
  }
}

}  // namespace wick::fuzz
