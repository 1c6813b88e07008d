// Slow-api is an HTTP server on loopback that answers every request after a delay.
//
//	slow-api DELAY
//
// It prints its URL, and then a line of JSON when each request arrives. It never answers a request that has "hang-"
// in its path or body. It exits when stdin closes.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

type arrival struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Body   string `json:"body"`
	// InFlight counts the unanswered requests, including this one.
	InFlight int32 `json:"inFlight"`
}

type server struct {
	delay    time.Duration
	inFlight atomic.Int32
	output   *log.Logger
}

func (s *server) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	inFlight := s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	line, err := json.Marshal(arrival{request.Method, request.URL.Path, string(body), inFlight})
	check(err)
	s.output.Printf("%s", line)

	if strings.Contains(request.URL.Path+string(body), "hang-") {
		<-request.Context().Done()
		return
	}
	time.Sleep(s.delay)
	writer.Header().Set("Content-Type", "application/json")
	fmt.Fprint(writer, "{}")
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: slow-api DELAY")
	}
	delay, err := time.ParseDuration(os.Args[1])
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	output := log.New(os.Stdout, "", 0)
	output.Printf("http://%s", listener.Addr())
	go func() { check(http.Serve(listener, &server{delay: delay, output: output})) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
