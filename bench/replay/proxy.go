package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// newProxy passes requests to a real API server. It adds no credentials, so each request needs its own.
func newProxy(upstream *rest.Config) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(upstream.Host)))
	proxy.Transport = must(rest.TransportFor(rest.AnonymousClientConfig(upstream)))
	return proxy
}
