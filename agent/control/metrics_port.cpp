#include "agent/control/metrics_port.hpp"

#include <fmt/core.h>

#include "agent/control/metrics.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

constexpr size_t kMaxHttpRequest = 16 << 10;
constexpr std::string_view kRoutes =
    "/metrics      the job, and this node's ranks\n"
    "/metrics/job  the job, and the ranks of every node\n"
    "/healthz      200 while this node's agent answers\n"
    "/readyz       200 while the job's workers run\n";

bool has_whole_head(std::string_view received) {
  return contains(received, "\r\n\r\n") || contains(received, "\n\n");
}

std::string http_response(std::string_view status, std::string_view body, bool head_only) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      status, body.size(), head_only ? "" : body);
}

}  // namespace

MetricsPort::MetricsPort(Node& node, const Endpoint& where,
                         const std::function<JobStatus()>& current)
    : node_(node),
      current_(current),
      this_node_(node, current, StatusSource::Scope::kThisNode, metrics_text),
      whole_job_(node, current, StatusSource::Scope::kWholeJob, metrics_text),
      announcement_(node.loop()),
      server_(node.loop(), listen(where),
              {.is_whole = has_whole_head,
               .answer = std::bind_front(&MetricsPort::answer, this),
               .max_request = kMaxHttpRequest},
              {}) {}

Fd MetricsPort::listen(const Endpoint& where) {
  try {
    const std::vector<std::string> addresses =
        where.host.empty() ? std::vector{where.host} : resolve_host(where.host);
    if (addresses.empty()) throw Error("no address is known for " + where.host);
    Fd socket = listen_tcp({addresses.front(), where.port});
    if (where.port == 0) {
      announcement_.after(0s, [this, chosen = local_endpoint(socket.get())] {
        node_.events().publish(Notice{fmt::format("metrics at http://{}/metrics", chosen.text())});
      });
    }
    return socket;
  } catch (const Error& error) {
    throw Error(fmt::format("--metrics-port: {}", error.what()));
  }
}

void MetricsPort::answer(std::string_view request, const RequestServer::Respond& respond) {
  const auto words = split(trim(request.substr(0, request.find('\n'))), ' ');
  const auto reply = [respond, head_only = request.starts_with("HEAD ")](std::string_view status,
                                                                         std::string_view body) {
    respond(http_response(status, body, head_only));
  };
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) {
    return reply("400 Bad Request", "this port speaks HTTP/1.1\n");
  }
  if (words[0] != "GET" && words[0] != "HEAD") {
    return reply("405 Method Not Allowed", "this port is read-only\n");
  }
  const std::string_view path = words[1].substr(0, words[1].find('?'));
  if (path == "/metrics" || path == "/metrics/job") {
    (path == "/metrics" ? this_node_ : whole_job_).get([reply](const std::string* text) {
      if (text == nullptr) return reply("503 Service Unavailable", "no thread is to be had\n");
      reply("200 OK", *text);
    });
  } else if (path == "/healthz" || path == "/health" || path == "/readyz") {
    const std::string state = current_().state;
    const bool good = path != "/readyz" || state == job_state::kRunning;
    reply(good ? "200 OK" : "503 Service Unavailable", state + "\n");
  } else {
    reply(path == "/" ? "200 OK" : "404 Not Found", kRoutes);
  }
}

}  // namespace muster
