package failure

import (
	"slices"
	"strconv"
	"strings"
)

var httpOperations = []string{"Get", "Head", "Post", "Put", "Patch", "Delete", "Options"}

// RedactURLs cuts the URLs in errors of net/http and net/url down to their origins, since a webhook's path is its
// password. Those read `Post "URL": cause`. It goes by the text, which is all that is left of an error after %v.
func RedactURLs(message string) string {
	if !strings.Contains(message, `": `) {
		return message
	}
	var redacted strings.Builder
	for {
		start := strings.Index(message, ` "`) + 1
		if start == 0 {
			return redacted.String() + message
		}
		before := message[:start-1]
		redacted.WriteString(message[:start])
		message = message[start:]

		quoted, err := strconv.QuotedPrefix(message)
		if err != nil || !strings.HasPrefix(message[len(quoted):], ": ") {
			continue
		}
		endsWith := func(operation string) bool { return strings.HasSuffix(before, operation) }
		if slices.ContainsFunc(httpOperations, endsWith) || endsWith("parse") && strings.Contains(quoted, "://") {
			redacted.WriteString(`"` + origin(quoted[1:len(quoted)-1]) + `"`)
			message = message[len(quoted):]
		}
	}
}

func origin(url string) string {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok || strings.ContainsAny(scheme, "/?#") {
		return "..."
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + "://" + rest[strings.LastIndexByte(rest, '@')+1:]
}
