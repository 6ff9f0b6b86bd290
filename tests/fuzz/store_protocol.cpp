#include <string>

#include "fuzz.hpp"
#include "rendezvous/store/request_parser.hpp"

namespace muster {
namespace {

/// The requests in `stream`, written out, when it arrives `step` bytes at a time.
std::string requests_in(std::string_view stream, size_t step) {
  using Status = store::RequestParser::Status;
  const StoreLimits limits{.key_bytes = 64, .value_bytes = 256, .keys_per_request = 8};
  store::RequestParser parser(limits);
  std::string seen;
  for (std::string buffer; !stream.empty(); stream.remove_prefix(std::min(step, stream.size()))) {
    buffer += stream.substr(0, step);
    std::string_view rest = buffer;
    store::Request request;
    Status status = Status::kRequest;
    while ((status = parser.next(rest, request)) == Status::kRequest) {
      require(request.key.size() <= limits.key_bytes, "a key is within its limit");
      require(request.value.size() <= limits.value_bytes, "a value is within its limit");
      store::put_number(seen, request.command);
      store::put_number(seen, request.number);
      for (const auto text : {request.key, request.value, request.expected}) {
        store::put_string(seen, text);
      }
    }
    if (status == Status::kRefused) return seen + "refused";
    require(rest.size() < 1024, "an unfinished request is bounded by the limits");
    buffer = std::string(rest);
  }
  return seen;
}

}  // namespace

void fuzz(std::string_view input) {
  // Old clients of torch are told apart by where their packets end, so there cuts may matter.
  requests_in(input, input.size());
  requests_in(input, 3);

  std::string stream;
  store::put_number(stream, store::Command::kValidate);
  store::put_number(stream, store::kMagic);
  stream += input;
  require(requests_in(stream, stream.size()) == requests_in(stream, 3), "cuts change nothing");
}

}  // namespace muster
