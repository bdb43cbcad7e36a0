package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/a2a-sidecar/a2a-sidecar/internal/version"
)

var (
	registry = prometheus.NewRegistry()
	factory  = promauto.With(prometheus.WrapRegistererWithPrefix("a2a_", registry))

	quickBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 5}
	agentBuckets = []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 240}
)

// Every label takes its values from a fixed list, or from the operator's own files.
var (
	Requests = counters("requests_total", "A2A calls, by how they ended.", "binding", "version", "method", "code")
	Refusals = countersOf("refusals_total", "Calls refused by a limit, a guard or authentication.", "reason",
		"authentication", "body_size", "bytes_in_flight", "delegations", "draining", "lineage", "queued_turns", "rate", "slow_client", "store_full", "subscribers", "turns", "turns_per_principal", "web_page")

	Tasks = countersOf("tasks_total", "Finished tasks, by their final state.", "outcome",
		"completed", "failed", "canceled", "rejected")
	Turns = countersOf("turns_total", "Ended turns, by the state in which they left their task.", "outcome",
		"completed", "failed", "canceled", "rejected", "input_required", "auth_required")
	Failures = countersOf("failures_total", "Failed tasks, by the error_kind of their log line.", "kind",
		"unreachable", "discovery", "connection", "status", "reply", "timeout", "too_large", "shutdown", "restart", "unanswered", "store", "internal")

	RunningTurns   = gauge("running_turns", "Turns that are with the agent.")
	QueuedTurns    = gauge("queued_turns", "Turns that wait for an earlier turn of their conversation.")
	AgentSeconds   = histogram("turn_agent_seconds", "Time that a turn spent in the agent.", agentBuckets)
	QueueSeconds   = histogram("turn_queue_seconds", "Time that a turn waited for earlier turns of its conversation.", agentBuckets)
	SidecarSeconds = histogram("turn_sidecar_seconds", "Time that a turn spent in the sidecar, apart from queueing.", quickBuckets)
	FirstEvent     = histogram("turn_first_event_seconds", "Time from a turn's arrival to the agent's first event or answer.", agentBuckets)
	AgentReady     = gauge("agent_ready", "1 if the agent passed its last health check.")

	DroppedSubscribers = counter("dropped_subscribers_total", "Subscribers dropped for reading too slowly.")

	StoreBytes    = gauge("store_bytes", "Bytes that count toward the store's cap.")
	StoreMaxBytes = gauge("store_max_bytes", "The store's cap.")
	StoreCommit   = histogram("store_commit_seconds", "Time to make one change durable.", quickBuckets)
	StoreErrors   = counter("store_errors_total", "Reads and writes that the store failed.")
	Evictions     = counter("store_evicted_tasks_total", "Finished tasks deleted early, at the store's cap.")

	Forwarded   = countersOf("forwarded_calls_total", "Calls sent on to the replica that owns them.", "outcome", "answered", "failed")
	Peers       = gauges("peers", "Other replicas in discovery.", "state")
	HandedOver  = counter("handed_over_tasks_total", "Tasks given to a peer.")
	Pushes      = countersOf("push_attempts_total", "Attempts to deliver a push notification. One that is given up also counts as abandoned.", "outcome", "delivered", "failed", "abandoned")
	Delegations = counters("delegations_total", "Calls from the agent to a delegate.", "delegate", "outcome")
)

func init() {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauges("build_info", "Always 1. The label is the sidecar's version.", "version").WithLabelValues(version.String()).Set(1)
}

// MetricsHandler serves the metrics in Prometheus's format.
func MetricsHandler() http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

func counter(name, help string) prometheus.Counter {
	return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

func counters(name, help string, labels ...string) *prometheus.CounterVec {
	return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// countersOf starts the known series at zero. Prometheus sees no increase in a series
// that is born at 1, so an alert would miss the first occurrence.
func countersOf(name, help, label string, values ...string) *prometheus.CounterVec {
	series := counters(name, help, label)
	for _, value := range values {
		series.WithLabelValues(value)
	}
	return series
}

func gauge(name, help string) prometheus.Gauge {
	return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
}

func gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

func histogram(name, help string, buckets []float64) prometheus.Histogram {
	return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
}
