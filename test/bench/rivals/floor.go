package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"
)

// floor is a plain reverse proxy, through which the benchmark makes a turn's native calls itself.
func floor(agentURL string) http.Handler {
	target, _ := url.Parse(agentURL)
	return &httputil.ReverseProxy{
		Rewrite:   func(request *httputil.ProxyRequest) { request.SetURL(target) },
		Transport: &http.Transport{MaxIdleConnsPerHost: 128},
	}
}
