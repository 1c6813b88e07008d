package main

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const writeSize = 64 << 10

var expired = apierrors.NewResourceExpired("too old resource version")

// podHandler lists and watches the Pods of all namespaces.
type podHandler struct {
	*history
	// The workload of each Pod.
	owners         []int
	json, protobuf format
}

// A reply is a response in the format that its client prefers.
type reply struct {
	format
	http.ResponseWriter
	owners  []int
	body    *bufio.Writer
	scratch []byte
}

func (r *reply) send(pods []stencil, index, change int) {
	r.scratch = pods[r.owners[index]].stamp(r.scratch[:0], index, change)
	r.body.Write(r.scratch)
}

func (h podHandler) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	var options metav1.ListOptions
	query := request.URL.Query()
	if err := metav1.Convert_url_Values_To_v1_ListOptions(&query, &options, nil); err != nil {
		refuse(writer, apierrors.NewBadRequest(err.Error()))
		return
	}
	if options.LabelSelector != "" || options.FieldSelector != "" {
		refuse(writer, apierrors.NewBadRequest("the replay server has no selectors"))
		return
	}
	out := &reply{format: h.json, ResponseWriter: writer, owners: h.owners, body: bufio.NewWriterSize(writer, writeSize)}
	if strings.HasPrefix(request.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		out.format = h.protobuf
	}
	defer out.body.Flush()
	if options.Watch {
		h.watch(request.Context(), out, options)
	} else {
		h.list(out, options)
	}
}

func (h podHandler) list(out *reply, options metav1.ListOptions) {
	now := h.current()
	asOf, start, end := now.latest, 0, h.pods
	if options.Continue != "" {
		if _, err := fmt.Sscanf(options.Continue, "%d-%d", &asOf, &start); err != nil {
			refuse(out, apierrors.NewBadRequest("the continue token is not valid"))
			return
		}
	}
	if asOf < now.oldest {
		refuse(out, expired)
		return
	}
	metadata := metav1.ListMeta{ResourceVersion: version(asOf)}
	// An API server answers version 0 from its watch cache, all at once, whatever the limit.
	if limit := int(options.Limit); limit > 0 && options.ResourceVersion != "0" && start+limit < end {
		end = start + limit
		metadata.Continue = fmt.Sprintf("%d-%d", asOf, end)
	}

	contentType, _ := out.contentTypes()
	out.Header().Set("Content-Type", contentType)
	itemBytes := 0
	for _, owner := range h.owners[start:end] {
		itemBytes += len(out.listed[owner].encoded)
	}
	head, separator, tail := out.list(metadata, itemBytes)
	out.body.Write(head)
	for index := start; index < end; index++ {
		if index > start {
			out.body.Write(separator)
		}
		out.send(out.listed, index, h.lastChangeOf(index, asOf))
	}
	out.body.Write(tail)
}

func (h podHandler) watch(ctx context.Context, out *reply, options metav1.ListOptions) {
	isStreamingList := options.SendInitialEvents != nil && *options.SendInitialEvents
	from, err := strconv.Atoi(options.ResourceVersion)
	if !isStreamingList && (err != nil || from < firstVersion+h.pods) {
		refuse(out, apierrors.NewBadRequest("a watch needs sendInitialEvents, or a version from this server"))
		return
	}
	var timeout <-chan time.Time
	if options.TimeoutSeconds != nil {
		timeout = time.After(time.Duration(*options.TimeoutSeconds) * time.Second)
	}
	_, contentType := out.contentTypes()
	out.Header().Set("Content-Type", contentType)

	sent := from - firstVersion
	if isStreamingList {
		sent = h.streamList(out)
	}
	for {
		now := h.current()
		if sent < now.oldest {
			out.body.Write(out.event(watch.Error, status(expired)))
			return
		}
		for ; sent < now.latest; sent++ {
			out.send(out.modified, h.podOf(sent+1), sent+1)
		}
		out.body.Flush()
		out.ResponseWriter.(http.Flusher).Flush()
		select {
		case <-now.passed:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

// streamList sends every Pod and the bookmark that ends a streaming list. It returns the change that they stand at.
func (h podHandler) streamList(out *reply) int {
	asOf := h.current().latest
	for index := range h.pods {
		out.send(out.added, index, h.lastChangeOf(index, asOf))
	}
	end := metav1.ObjectMeta{
		ResourceVersion: version(asOf),
		Annotations:     map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}
	out.body.Write(out.event(watch.Bookmark, &corev1.Pod{TypeMeta: podType, ObjectMeta: end}))
	return asOf
}

func version(change int) string {
	return strconv.Itoa(firstVersion + change)
}
