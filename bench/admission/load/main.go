// Load sends AdmissionReviews to a webhook as an API server does, and checks every answer.
//
//	load URL CA_FILE CONNECTIONS DURATION IMAGE_PREFIX...
//
// The webhook must refuse exactly the Pods that have an image with none of the prefixes.
//
// It opens the connections and prints "ready". After a line on stdin it sends reviews for DURATION, and prints a line of
// JSON. It closes the connections when stdin closes, so neither a handshake nor a close is part of a measurement.
package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

type result struct {
	Reviews   int     `json:"reviews"`
	Seconds   float64 `json:"seconds"`
	P50Millis float64 `json:"p50Millis"`
	P99Millis float64 `json:"p99Millis"`
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 6 {
		log.Fatal("usage: load URL CA_FILE CONNECTIONS DURATION IMAGE_PREFIX...")
	}
	webhook := must(url.Parse(os.Args[1]))
	config := &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{"http/1.1"}}
	if !config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(os.Args[2]))) {
		log.Fatalf("%s has no certificate", os.Args[2])
	}
	count := must(strconv.Atoi(os.Args[3]))
	duration := must(time.ParseDuration(os.Args[4]))
	if count < 1 || duration <= 0 {
		log.Fatal("CONNECTIONS and DURATION must be above 0")
	}

	var requests []request
	for _, review := range newReviews(os.Args[5:]) {
		requests = append(requests, newRequest(webhook, review))
	}
	connections := make([]*connection, count)
	for index := range connections {
		connections[index] = must(dial(webhook.Host, config))
		// The server finishes its handshake before it answers.
		must(connections[index].exchange(requests[0]))
	}
	fmt.Println("ready")

	stdin := bufio.NewReader(os.Stdin)
	must(stdin.ReadString('\n'))
	check(json.NewEncoder(os.Stdout).Encode(measure(connections, requests, duration)))
	must(io.Copy(io.Discard, stdin))
	for _, connection := range connections {
		connection.stream.Close()
	}
}

// measure sends the requests in a cycle. Each connection takes the next one as soon as it has its last answer.
func measure(connections []*connection, requests []request, duration time.Duration) result {
	var sent atomic.Int64
	var senders sync.WaitGroup
	latencies := make([][]time.Duration, len(connections))
	started := time.Now()
	for index, connection := range connections {
		senders.Go(func() {
			for time.Since(started) < duration {
				next := requests[int(sent.Add(1))%len(requests)]
				latencies[index] = append(latencies[index], must(connection.exchange(next)))
			}
		})
	}
	senders.Wait()
	seconds := time.Since(started).Seconds()
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return result{len(all), seconds, percentileMillis(all, 50), percentileMillis(all, 99)}
}

// percentileMillis uses the nearest rank.
func percentileMillis(sorted []time.Duration, percent int) float64 {
	return sorted[(len(sorted)*percent+99)/100-1].Seconds() * 1e3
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
