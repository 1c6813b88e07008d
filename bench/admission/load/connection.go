package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// requestHead has the query and the headers of an API server's call.
const requestHead = "POST %s?timeout=10s HTTP/1.1\r\n" +
	"Host: %s\r\n" +
	"User-Agent: kube-apiserver-admission\r\n" +
	"Content-Length: %d\r\n" +
	"Accept: application/json, */*\r\n" +
	"Content-Type: application/json\r\n" +
	"Accept-Encoding: gzip\r\n\r\n"

// A request is a review, encoded once as HTTP.
type request struct {
	review
	encoded []byte
}

func newRequest(webhook *url.URL, review review) request {
	head := fmt.Appendf(nil, requestHead, webhook.EscapedPath(), webhook.Host, len(review.body))
	return request{review, append(head, review.body...)}
}

// An answer has the fields of an AdmissionReview that are checked.
type answer struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Response   struct {
		UID      string   `json:"uid"`
		Allowed  bool     `json:"allowed"`
		Warnings []string `json:"warnings"`
		Status   struct {
			Message string `json:"message"`
		} `json:"status"`
	} `json:"response"`
}

// isRight is false for a refusal that an error caused, and for an approval with a warning.
func (a *answer) isRight(review review) bool {
	if a.APIVersion != reviewType.APIVersion || a.Kind != reviewType.Kind || a.Response.UID != review.uid {
		return false
	}
	if review.refusedImage == "" {
		return a.Response.Allowed && len(a.Response.Warnings) == 0
	}
	return !a.Response.Allowed && strings.Contains(a.Response.Status.Message, review.refusedImage)
}

// A connection carries one request at a time. It costs less CPU than an http.Client.
type connection struct {
	stream *tls.Conn
	reader *bufio.Reader
	body   bytes.Buffer
}

func dial(address string, config *tls.Config) (*connection, error) {
	stream, err := tls.Dial("tcp", address, config)
	if err != nil {
		return nil, err
	}
	return &connection{stream: stream, reader: bufio.NewReader(stream)}, nil
}

// exchange returns the time from the request's first byte to the answer's last. A wrong answer is an error.
func (c *connection) exchange(request request) (time.Duration, error) {
	started := time.Now()
	if _, err := c.stream.Write(request.encoded); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := c.body.ReadFrom(response.Body); err != nil {
		return 0, err
	}
	latency := time.Since(started)

	var answer answer
	err = json.Unmarshal(c.body.Bytes(), &answer)
	if err != nil || response.StatusCode != http.StatusOK || !answer.isRight(request.review) {
		return 0, fmt.Errorf("the review %s should be %s, and got %s: %s",
			request.uid, request.expectation(), response.Status, c.body.Bytes())
	}
	return latency, nil
}
