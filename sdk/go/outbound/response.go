package outbound

import (
	"fmt"
	"io"
	"net/http"

	"kubehook/internal/codec"
	"kubehook/internal/failure"
)

// StatusError is an answer that was not 2xx. Find it with [errors.As].
type StatusError struct {
	// Origin is the scheme, host and port that answered. Unlike the URL, it is safe to log.
	Origin     string
	StatusCode int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d", e.Origin, e.StatusCode)
}

// CheckStatus turns any status but 2xx into a [StatusError]. It is permanent, except for 408, 429 and 5xx.
func CheckStatus(response *http.Response) error {
	status := response.StatusCode
	if status >= 200 && status < 300 {
		return nil
	}
	mayPass := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500
	return failure.Mark(&StatusError{Origin: origin(response), StatusCode: status}, !mayPass)
}

// DecodeJSON decodes the body of a response. After an error the call is retried, as the next body may fit.
func DecodeJSON(response *http.Response, into any) error {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return codec.DecodeOther(body, into, "the answer of "+origin(response))
}

func origin(response *http.Response) string {
	return response.Request.URL.Scheme + "://" + response.Request.URL.Host
}
