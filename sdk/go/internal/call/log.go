package call

import (
	"log/slog"
	"strconv"
	"strings"

	"kubehook/internal/abi"
	"kubehook/internal/failure"
	log "kubehook/internal/wit/kubehook_plugin_log"
)

// logToHost redirects log/slog, and with it package log. The host decides which levels to show.
func logToHost() {
	options := slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: redact}
	slog.SetDefault(slog.New(slog.NewTextHandler(hostLog{}, &options)))
}

func redact(_ []string, attr slog.Attr) slog.Attr {
	switch attr.Value.Kind() {
	case slog.KindString:
		attr.Value = slog.StringValue(failure.RedactURLs(attr.Value.String()))
	case slog.KindAny:
		if _, ok := attr.Value.Any().(error); ok {
			attr.Value = slog.StringValue(failure.RedactURLs(attr.Value.String()))
		}
	}
	return attr
}

// hostLog takes each line of a [slog.TextHandler], and passes on the bare message followed by the attributes.
type hostLog struct{}

func (hostLog) Write(line []byte) (int, error) {
	_, rest, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), "level=")
	level, message, _ := strings.Cut(rest, " msg=")
	if quoted, err := strconv.QuotedPrefix(message); err == nil && quoted[0] == '"' {
		unquoted, _ := strconv.Unquote(quoted)
		message = unquoted + message[len(quoted):]
	}
	log.Write(hostLevel(level), abi.Text(message))
	return len(line), nil
}

// hostLevel takes a level in between, such as WARN+2, for the one that it is named after.
func hostLevel(name string) log.Level {
	switch name[0] {
	case 'D':
		return log.LevelDebug
	case 'W':
		return log.LevelWarn
	case 'E':
		return log.LevelError
	default:
		return log.LevelInfo
	}
}
