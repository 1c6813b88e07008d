// Package outbound connects net/http to the host, which sends requests to the origins in `allow.http`.
//
//	response, err := outbound.Client.Post(url, "application/json", body)
//	if err != nil {
//		return err
//	}
//	defer response.Body.Close()
//	return outbound.CheckStatus(response)
//
// An error of net/http quotes the whole URL. In a failure or in the log, the SDK cuts that down to its origin.
package outbound

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/failure"
	outbound "kubehook/internal/wit/kubehook_plugin_outbound"
	types "kubehook/internal/wit/kubehook_plugin_types"
)

// Client sends through the host, and follows no redirect.
var Client = &http.Client{
	Transport:     Transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Transport is an [http.RoundTripper] that sends through the host. Bodies are whole, and no other goroutine runs while
// it waits. A deadline of the request's context can only shorten `http.timeout` of the settings.
//
// Its errors are [kubehook.ErrInvalid] and [kubehook.ErrForbidden], which are both permanent here, and
// [context.DeadlineExceeded] and [kubehook.ErrUnavailable], after which the request may still have arrived.
type Transport struct{}

// RoundTrip implements [http.RoundTripper]. In a dry run the response is an empty 200.
func (Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readBody(request)
	if err != nil {
		return nil, fmt.Errorf("cannot read the request's body: %w", err)
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	var timeout wit.Option[uint64]
	if deadline, ok := request.Context().Deadline(); ok {
		// A context hears of its deadline only once its timer has had a turn.
		if !time.Now().Before(deadline) {
			return nil, context.DeadlineExceeded
		}
		timeout = wit.Some(abi.Milliseconds(time.Until(deadline)))
	}
	// An http.Client has already turned the user into a header.
	url := *request.URL
	url.User, url.Fragment = nil, ""
	method, address, headers := cmp.Or(request.Method, http.MethodGet), url.String(), abi.HeaderPairs(request.Header)

	result := abi.Import(func() wit.Result[outbound.Reply, types.Problem] {
		return outbound.Send(abi.Text(method), abi.Text(address), headers, body, timeout)
	})
	if result.IsErr() {
		return nil, explain(result.Err())
	}
	return response(request, result.Ok()), nil
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	return io.ReadAll(request.Body)
}

func explain(problem types.Problem) error {
	switch problem.Reason {
	case "timeout":
		return timeoutError(problem.Message)
	case "forbidden":
		return failure.Mark(failure.FromProblem(problem), true)
	default:
		return failure.FromProblem(problem)
	}
}

// timeoutError has the method that url.Error and net.Error look for.
type timeoutError string

func (e timeoutError) Error() string { return string(e) }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

func response(request *http.Request, reply outbound.Reply) *http.Response {
	header := make(http.Header, len(reply.Headers))
	for _, pair := range reply.Headers {
		header.Add(pair.F0, pair.F1)
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", reply.Status, http.StatusText(int(reply.Status))),
		StatusCode:    int(reply.Status),
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(reply.Body)),
		ContentLength: int64(len(reply.Body)),
		Request:       request,
	}
}
