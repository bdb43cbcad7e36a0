//go:build servers

package observe

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Tool(t, "promtool"), args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestAlertsFireOnlyWhenTheyShould(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", harness.Root("examples", "monitoring", "alerts.yaml"))
	promtool(t, "", "test", "rules", "testdata/alerts.yaml")
}

func TestPrometheusAnswersEveryQueryOfTheDashboard(t *testing.T) {
	t.Parallel()
	program, address := harness.Tool(t, "prometheus"), harness.FreeAddress(t)
	sidecar, exercise := fullSidecar(t)
	config := writeFile(t, "prometheus.yaml", fmt.Sprintf(
		"scrape_configs: [{job_name: sidecars, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", sidecar.Env["A2A_ADMIN_LISTEN"]))
	server := harness.Run(t, exec.Command(program, "--config.file="+config, "--web.listen-address="+address, "--storage.tsdb.path="+t.TempDir()), nil)
	harness.Eventually(t, "Prometheus is ready", func() bool { return strings.Contains(server.Output(), "ready to receive web requests") })

	variables := strings.NewReplacer("$job", "sidecars", "$namespace", ".*", "$pod", ".*", "$__rate_interval", "1m")
	for _, query := range dashboardQueries(t) {
		harness.Eventually(t, "there is data for "+query, func() bool {
			response := harness.Fetch(t, "GET", "http://"+address+"/api/v1/query?query="+url.QueryEscape(variables.Replace(query)), nil, "")
			var answer struct {
				Status string
				Data   struct{ Result []json.RawMessage }
			}
			if err := json.Unmarshal([]byte(response.Body), &answer); err != nil || answer.Status != "success" {
				t.Fatalf("%s: %s", query, response.Body)
			}
			if len(answer.Data.Result) == 0 {
				exercise()
			}
			return len(answer.Data.Result) > 0
		})
	}
	promtool(t, scrape(t, sidecar), "check", "metrics")
}
