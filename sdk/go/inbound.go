package kubehook

import (
	"cmp"
	"fmt"
	"strings"

	"kubehook/internal/abi"
	"kubehook/internal/codec"
	hooks "kubehook/internal/wit/kubehook_plugin_hooks"
)

// Request is a POST to /plugins/NAME, whose bearer token and size the host has checked.
type Request struct {
	// RawQuery is what follows the "?", still percent-encoded.
	RawQuery string
	// Headers has every header but authorization, by its name in lower case.
	Headers map[string][]string
	// Body is the whole body.
	Body []byte
}

// Header returns the first header of this name, in any case, or "".
func (r *Request) Header(name string) string {
	if values := r.Headers[strings.ToLower(name)]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Response is the answer to a [Request].
type Response struct {
	// Status is from 200 to 599. The default is 200.
	Status int
	// Headers needs no length, which the host sets.
	Headers map[string][]string
	// Body is the whole body.
	Body []byte
}

// TextResponse answers with one line of plain text.
func TextResponse(status int, line string) Response {
	return Response{status, map[string][]string{"content-type": {"text/plain; charset=utf-8"}}, []byte(line + "\n")}
}

// JSONResponse answers with the JSON of body.
func JSONResponse(status int, body any) (Response, error) {
	encoded, err := codec.Encode(body)
	if err != nil {
		return Response{}, err
	}
	return Response{status, map[string][]string{"content-type": {"application/json"}}, []byte(encoded)}, nil
}

func (p *Plugin) request(query string, headers []abi.Pair, body []byte) (hooks.Response, error) {
	response := TextResponse(404, "this plugin takes no requests")
	if p.OnRequest != nil {
		request := Request{RawQuery: query, Headers: make(map[string][]string, len(headers)), Body: body}
		for _, header := range headers {
			request.Headers[header.F0] = append(request.Headers[header.F0], header.F1)
		}
		var err error
		if response, err = p.OnRequest(&request); err != nil {
			return hooks.Response{}, err
		}
	}
	status := cmp.Or(response.Status, 200)
	if status < 200 || status > 599 {
		return hooks.Response{}, Permanent(fmt.Errorf("a response's status is from 200 to 599, not %d", status))
	}
	return hooks.Response{Status: uint16(status), Headers: abi.HeaderPairs(response.Headers), Body: response.Body}, nil
}
