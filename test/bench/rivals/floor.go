package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// floor is a plain reverse proxy, through which the benchmark makes a turn's native calls itself.
func floor(agentURL string) http.Handler {
	target, _ := url.Parse(agentURL)
	return &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			// An instant reply would otherwise close the body while it is still being sent on.
			if body, _ := io.ReadAll(request.In.Body); len(body) > 0 {
				request.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
		Transport: &http.Transport{MaxIdleConnsPerHost: 128},
	}
}
