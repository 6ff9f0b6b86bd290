#include "launcher/options/job_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "launcher/options/program_options.hpp"
#include "launcher/options/rendezvous_options.hpp"
#include "launcher/options/secret.hpp"
#include "launcher/options/values.hpp"

namespace muster {
namespace {

OutputSpec read_output(const Settings& settings, const Environment& environment) {
  const auto ranks = [](std::string_view text) {
    const auto list = parse_integers(text, kMostWorkersPerNode - 1);
    return std::set<int>(list.begin(), list.end());
  };
  const auto reader = [](std::string_view text) {
    return text == "all" ? -1 : parse_integer(text, 0, kMostWorkersPerNode - 1);
  };
  return {
      .log_dir = settings.text("log-dir"),
      .redirects = settings.read("redirects", parse_streams).value_or(StreamChoice{}),
      .tee = settings.read("tee", parse_streams).value_or(StreamChoice{}),
      .local_ranks_filter = settings.read("local-ranks-filter", ranks).value_or(std::set<int>{}),
      .stdout_filters = parse_filters(settings.text("duplicate-stdout-filters")),
      .stderr_filters = parse_filters(settings.text("duplicate-stderr-filters")),
      .prefix_template = lookup(environment, "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE").value_or(""),
      .fold = settings.on("fold"),
      .quiet = settings.on("quiet"),
      .stdin_rank = settings.read("stdin-rank", reader).value_or(0),
  };
}

WatchSpec read_watch(const Settings& settings, std::vector<std::string>& warnings) {
  WatchSpec watch;
  const auto hang = settings.read("hang-timeout", parse_duration);
  const auto startup = settings.read("startup-timeout", parse_duration);
  watch.enabled = hang != Duration::zero();
  if (watch.enabled) watch.hang_timeout = hang;
  if (startup != Duration::zero()) watch.startup_timeout = startup;
  watch.warn_after = settings.read("hang-warning", parse_period).value_or(watch.warn_after);
  watch.idle_after = settings.read("idle-timeout", parse_period).value_or(watch.idle_after);
  if (!watch.enabled && watch.startup_timeout) {
    warnings.emplace_back("ignoring --startup-timeout: --hang-timeout 0 turns the watchdog off");
  }
  return watch;
}

StopSpec read_stop(const Settings& settings) {
  StopSpec stop;
  stop.signals_text = settings.text("signals-to-handle", "SIGTERM,SIGINT,SIGHUP,SIGQUIT");
  stop.signals = settings.read("signals-to-handle", parse_signals)
                     .value_or(parse_signals("TERM,INT,HUP,QUIT"));
  if (const auto grace = settings.read("shutdown-timeout", parse_duration)) {
    stop.requested_grace = *grace;
    if (settings.chosen("shutdown-timeout")) stop.failure_grace = *grace;
  }
  return stop;
}

std::optional<Endpoint> read_metrics(const Settings& settings) {
  const auto port = settings.read("metrics-port", parse_port);
  const auto address = settings.read("metrics-bind", parse_host);
  if (address && !port) throw UsageError(settings.label("metrics-bind") + " needs --metrics-port");
  if (!port) return std::nullopt;
  return Endpoint{!address || address == "localhost" ? "127.0.0.1" : *address, *port};
}

void check_inert_flags(const Settings& settings, std::vector<std::string>& warnings) {
  settings.read("monitor-interval", parse_duration);
  settings.read("start-method", [](std::string_view text) {
    return parse_choice(text, {"spawn", "fork", "forkserver"});
  });
  if (settings.text("logs-specs", "default") != "default") {
    throw UsageError(settings.quote("logs-specs") +
                     " names a Python plug-in, and muster loads none; use --log-dir and --tee");
  }
  if (settings.text("event-log-handler", "null") != "null") {
    warnings.push_back("ignoring " + settings.quote("event-log-handler") +
                       ": events go to the log folder and to --report");
  }
}

GpuRequest read_gpu_request(const Settings& settings) {
  const auto workers = [](std::string_view text) {
    if (text == "gpu" || text == "cpu" || text == "xpu" || text == "auto") return std::string(text);
    if (text == "cuda") return std::string("gpu");
    if (!parse_number<double>(trim(text))) {
      throw UsageError(fmt::format("'{}' is not a number, gpu, cpu, xpu or auto", printable(text)));
    }
    return std::to_string(parse_integer(text, 1, kMostWorkersPerNode));
  };
  const auto binding = [](std::string_view text) {
    using enum NumaBinding;
    constexpr std::array kBindings{kNode, kSocket, kExclusive, kCoreComplex};
    return kBindings.at(parse_choice(text, {"node", "socket", "exclusive", "core-complex"}));
  };
  return {.workers = settings.read("nproc-per-node", workers).value_or(""),
          .gpus = settings.text("gpus"),
          .reserved = settings.text("reserve-gpus"),
          .gpus_per_worker = settings.read("gpus-per-proc", integer_in(1, kMostWorkersPerNode)),
          .isolate = settings.on("isolate-gpus") || settings.on("virtual-local-rank"),
          .share = settings.on("share-gpu"),
          .numa = settings.read("numa-binding", binding).value_or(NumaBinding::kNone)};
}

}  // namespace

JobSpec read_job(const Settings& settings, const Environment& environment) {
  JobSpec spec;
  spec.role = settings.text("role", spec.role);
  spec.environment = environment;
  spec.rendezvous = read_rendezvous(settings, spec.warnings);
  spec.output = read_output(settings, environment);
  spec.watch = read_watch(settings, spec.warnings);
  spec.stop = read_stop(settings);
  spec.bootstrap = !settings.on("no-bootstrap");
  spec.warm = settings.on("warm");
  spec.preflight = settings.on("preflight");
  const std::string silenced = settings.text("silence");
  for (const std::string_view id : split(silenced, ',')) spec.silenced_findings.emplace(trim(id));
  spec.report_path = settings.text("report");
  spec.metrics = read_metrics(settings);
  check_inert_flags(settings, spec.warnings);
  read_gpu_request(settings);
  return spec;
}

void fit_to_machine(JobSpec& spec, const CommandLine& line) {
  const Settings& settings = line.settings;
  spec.program = read_program(line, spec.environment);

  GpuRequest request = read_gpu_request(settings);
  const bool gpus_chosen = !request.gpus.empty() || request.gpus_per_worker;
  if (spec.torchrun_status && request.workers.empty() && !gpus_chosen) request.workers = "1";
  spec.layout = lay_out_workers(request, spec.environment);

  RendezvousConfig& config = spec.rendezvous;
  config.workers = static_cast<int>(spec.layout.slots.size());
  if (config.host.empty()) config.host = host_name();
  if (const auto secret = settings.read("secret-file", read_secret)) config.secret = *secret;
  if (spec.output.stdin_rank >= config.workers) {
    throw UsageError(fmt::format("{} is too high for a node with {}", settings.quote("stdin-rank"),
                                 count_of(config.workers, "worker")));
  }
}

}  // namespace muster
