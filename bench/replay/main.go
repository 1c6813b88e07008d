// Replay serves Pods over the Kubernetes list and watch protocol on loopback, faster than a client can read them.
//
//	replay PODS KUBECONFIG [UPSTREAM]
//
// UPSTREAM is the kubeconfig of a real API server, which then gets every other request, such as those for Leases.
//
// It writes the file KUBECONFIG, and obeys lines on stdin until that closes:
//
//	update COUNT        change this many Pods at once
//	pace COUNT RATE     change this many, at RATE a second
//	expire COUNT        change this many unseen, and end every watch with a 410
//
// At the start and after each line it prints the tally that a client should reach: events, and denied images.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"strconv"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: replay
clusters: [{name: replay, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: replay, user: {token: %q}}]
contexts: [{name: replay, context: {cluster: replay, user: replay}}]
`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 && len(os.Args) != 4 {
		log.Fatal("usage: replay PODS KUBECONFIG [UPSTREAM]")
	}
	pods, err := strconv.Atoi(os.Args[1])
	if err != nil || pods < 1 {
		log.Fatalf("PODS must be 1 or more, not %q", os.Args[1])
	}
	cluster := newHistory(pods)
	api := newAPI(cluster)
	server := httptest.NewUnstartedServer(api)
	token := "unused"
	if len(os.Args) == 4 {
		upstream := must(clientcmd.BuildConfigFromFlags("", os.Args[3]))
		token = upstream.BearerToken
		api.Handle("/", newProxy(upstream))
		// Clients send a token only over TLS.
		server.StartTLS()
	} else {
		server.Start()
	}
	check(os.WriteFile(os.Args[2], fmt.Appendf(nil, kubeconfig, server.URL, token), 0o600))

	fmt.Println(cluster.tally())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		obey(cluster, lines.Text())
		fmt.Println(cluster.tally())
	}
}

func obey(cluster *history, line string) {
	var verb string
	var count, rate int
	words, _ := fmt.Sscan(line, &verb, &count, &rate)
	switch {
	case (verb == "update" || verb == "expire") && words == 2 && count > 0:
		cluster.advance(count, verb == "expire")
	case verb == "pace" && rate > 0:
		started := time.Now()
		for made := range count {
			time.Sleep(time.Until(started.Add(time.Duration(made) * time.Second / time.Duration(rate))))
			cluster.advance(1, false)
		}
	default:
		log.Fatalf("%q is none of `update COUNT`, `pace COUNT RATE` and `expire COUNT`", line)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
