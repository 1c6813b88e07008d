package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

var podType = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}

// An encoding is one of the API server's wire formats.
type encoding interface {
	contentTypes() (list, watch string)
	event(kind watch.EventType, object message) []byte
	// item is a Pod as part of a list, where it has no kind.
	item(pod *corev1.Pod) []byte
	// list gives what stands before, between and after items of this many bytes in all.
	list(metadata metav1.ListMeta, itemBytes int) (head, separator, tail []byte)
	// appendTime gives every time of this century the same length.
	appendTime(out []byte, moment time.Time) []byte
}

type message interface {
	runtime.Object
	Marshal() ([]byte, error)
}

// A format is an encoding, with each workload's Pod already encoded in it.
type format struct {
	encoding
	listed, added, modified []stencil
}

func newFormat(wire encoding, workloads []workload) format {
	f := format{encoding: wire}
	for _, workload := range workloads {
		pod := workload.pod.DeepCopy()
		f.listed = append(f.listed, newStencil(wire, wire.item(pod)))
		pod.TypeMeta = podType
		f.added = append(f.added, newStencil(wire, wire.event(watch.Added, pod)))
		f.modified = append(f.modified, newStencil(wire, wire.event(watch.Modified, pod)))
	}
	return f
}

type jsonEncoding struct{}

func (jsonEncoding) contentTypes() (string, string) {
	return runtime.ContentTypeJSON, runtime.ContentTypeJSON
}

func (jsonEncoding) event(kind watch.EventType, object message) []byte {
	return fmt.Appendf(nil, `{"type":%q,"object":%s}`+"\n", kind, must(json.Marshal(object)))
}

func (jsonEncoding) item(pod *corev1.Pod) []byte {
	return must(json.Marshal(pod))
}

func (jsonEncoding) list(metadata metav1.ListMeta, _ int) (head, separator, tail []byte) {
	head = fmt.Appendf(nil, `{"kind":"PodList","apiVersion":"v1","metadata":%s,"items":[`, must(json.Marshal(metadata)))
	return head, []byte(","), []byte("]}\n")
}

func (jsonEncoding) appendTime(out []byte, moment time.Time) []byte {
	return moment.UTC().AppendFormat(out, time.RFC3339)
}

type protobufEncoding struct{}

func (protobufEncoding) contentTypes() (string, string) {
	return runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf + ";stream=watch"
}

func (protobufEncoding) event(kind watch.EventType, object message) []byte {
	body := must(object.Marshal())
	wrapped := append(envelope(object.GetObjectKind().GroupVersionKind().Kind, len(body)), body...)
	event := must((&metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: wrapped}}).Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
}

func (protobufEncoding) item(pod *corev1.Pod) []byte {
	return field(2, must(pod.Marshal()))
}

func (protobufEncoding) list(metadata metav1.ListMeta, itemBytes int) (head, separator, tail []byte) {
	first := field(1, must(metadata.Marshal()))
	return append(envelope("PodList", len(first)+itemBytes), first...), nil, nil
}

func (protobufEncoding) appendTime(out []byte, moment time.Time) []byte {
	return binary.AppendUvarint(out, uint64(moment.Unix()))
}

// envelope is the start of a runtime.Unknown, up to a body of this length.
func envelope(kind string, length int) []byte {
	typeMeta := must((&runtime.TypeMeta{APIVersion: "v1", Kind: kind}).Marshal())
	return bytes.Join([][]byte{[]byte("k8s\x00"), field(1, typeMeta), fieldHead(2, length)}, nil)
}

func field(number byte, body []byte) []byte {
	return append(fieldHead(number, len(body)), body...)
}

func fieldHead(number byte, length int) []byte {
	const lengthDelimited = 2
	return binary.AppendUvarint([]byte{number<<3 | lengthDelimited}, uint64(length))
}
