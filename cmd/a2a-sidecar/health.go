package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

const healthLimit = 3 * time.Second

// health asks the sidecar that runs here whether it is alive, for images that have no curl.
// It judges only the admin address, since the sidecar may have had its other settings as flags.
func health(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet("a2a-sidecar", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	values, err := config.Gather(flags, args, os.Getenv)
	if err != nil {
		return err
	}
	c, err := config.Parse(map[string]string{"A2A_ADMIN_LISTEN": values["A2A_ADMIN_LISTEN"]})
	if err != nil {
		return err
	}
	host, port := c.AdminListen.Split()
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/livez", nil)
	if err != nil {
		return err
	}
	direct := &http.Client{Transport: &http.Transport{}, Timeout: healthLimit}
	response, err := direct.Do(request)
	if err != nil {
		return fmt.Errorf("no sidecar answers at A2A_ADMIN_LISTEN: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	fmt.Println("ok")
	return nil
}
