package kubehook

import (
	"encoding/json"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	"kubehook/internal/failure"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

// Object is a Kubernetes object. It stays in the host, and each method copies only what it returns.
//
// Its methods panic once the call that it came from has ended. A call can go through any number of objects, and keep
// up to 8,000 of them at a time.
//
// Reading a part that a partial object lacks is [ErrPartial]. A method that returns no error panics with it, which
// fails the call permanently. [Object.JSON] gives the known fields, and never fails.
type Object call.Object

func (o *Object) live() *objects.Object { return (*call.Object)(o).Handle() }

// APIVersion returns, for example, "apps/v1".
func (o *Object) APIVersion() string { return abi.Import(o.live().ApiVersion) }

// Kind returns, for example, "Deployment".
func (o *Object) Kind() string { return abi.Import(o.live().Kind) }

// Plural returns the name of its kind in URLs, such as "deployments".
func (o *Object) Plural() string { return abi.Import(o.live().Plural) }

// Namespace returns metadata.namespace, which is "" for a cluster-scoped object.
func (o *Object) Namespace() string { return abi.Import(o.live().Namespace).SomeOr("") }

// Name returns metadata.name.
func (o *Object) Name() string { return abi.Import(o.live().Name) }

// UID returns metadata.uid, which tells two objects of one name apart.
func (o *Object) UID() string { return abi.Import(o.live().Uid) }

// ResourceVersion returns metadata.resourceVersion.
func (o *Object) ResourceVersion() string { return abi.Import(o.live().ResourceVersion) }

// Generation returns metadata.generation, which rises when the spec changes. It is 0 for a kind that has none.
func (o *Object) Generation() int64 {
	o.mustHave("/metadata/generation")
	return int64(o.live().Generation().SomeOr(0))
}

// Key returns its namespace and name.
func (o *Object) Key() Key { return Key{o.Namespace(), o.Name()} }

// Target returns its kind, namespace and name, to aim a request at it.
func (o *Object) Target() Target { return Target{o.APIVersion(), o.Kind(), o.Namespace(), o.Name()} }

// String returns "namespace/name".
func (o *Object) String() string { return o.Key().String() }

// Label returns the value of one label, and whether it is there.
func (o *Object) Label(key string) (string, bool) {
	value := ask(o, (*objects.Object).Label, key)
	if value.IsNone() {
		o.mustHaveEntry("labels", key)
	}
	return value.SomeOr(""), value.IsSome()
}

// Labels returns a copy of every label.
func (o *Object) Labels() map[string]string {
	o.mustHave("/metadata/labels")
	return abi.Map(abi.Import(o.live().Labels))
}

// Annotation returns the value of one annotation, and whether it is there.
func (o *Object) Annotation(key string) (string, bool) {
	value := ask(o, (*objects.Object).Annotation, key)
	if value.IsNone() {
		o.mustHaveEntry("annotations", key)
	}
	return value.SomeOr(""), value.IsSome()
}

// Annotations returns a copy of every annotation.
func (o *Object) Annotations() map[string]string {
	o.mustHave("/metadata/annotations")
	return abi.Map(abi.Import(o.live().Annotations))
}

// Matches reports whether its labels satisfy a selector such as "app in (web, api)". A bad one is [ErrInvalid].
func (o *Object) Matches(selector string) (bool, error) {
	if err := o.require("/metadata/labels"); err != nil {
		return false, err
	}
	return orInvalid(ask(o, (*objects.Object).Matches, selector))
}

// Terminating reports whether its deletion has begun, and waits for finalizers.
func (o *Object) Terminating() bool {
	o.mustHave("/metadata/deletionTimestamp")
	return o.live().Terminating()
}

// Field decodes the value at a JSON pointer, such as "/spec/replicas", as [json.Unmarshal] does. If the value is
// missing or null, it leaves into alone and returns false. A bad pointer, or a value that does not fit, is permanent.
// In an array, * stands for every element: "/spec/containers/*/image" is a list of the images.
func (o *Object) Field(pointer string, into any) (found bool, err error) {
	if err := o.require(pointer); err != nil {
		return false, err
	}
	value, err := orInvalid(ask(o, (*objects.Object).Field, pointer))
	if err != nil || value.SomeOr("null") == "null" {
		return false, err
	}
	return true, codec.Decode(abi.Bytes(value.Some()), into, pointer)
}

// PodSpecPointer returns the JSON pointer to the Pod spec of a Pod or a built-in workload, such as
// "/spec/template/spec". For any other kind it is "".
func (o *Object) PodSpecPointer() string { return abi.Import(o.live().PodSpecPointer).SomeOr("") }

// PodSpec is [Object.Field] for the Pod spec of a Pod or a built-in workload. Any other kind has none.
func (o *Object) PodSpec(into any) (found bool, err error) {
	pointer := o.PodSpecPointer()
	if pointer == "" {
		return false, nil
	}
	return o.Field(pointer, into)
}

// Decode decodes the whole object into a type of your own, or one from k8s.io/api. An error is permanent.
func (o *Object) Decode(into any) error {
	if err := o.require(""); err != nil {
		return err
	}
	return codec.Decode(o.JSON(), into, "the object")
}

// JSON returns the whole object. Of a partial object, it has the fields that are known.
func (o *Object) JSON() json.RawMessage { return abi.Bytes(abi.Import(o.live().Json)) }

// MarshalJSON implements [json.Marshaler], so that an object does not encode as {}.
func (o *Object) MarshalJSON() ([]byte, error) { return o.JSON(), nil }

func ask[T any](o *Object, method func(*objects.Object, string) T, argument string) T {
	argument = abi.Text(argument)
	handle := o.live()
	return abi.Import(func() T { return method(handle, argument) })
}

func orInvalid[T any](result wit.Result[T, string]) (value T, err error) {
	if result.IsErr() {
		return value, failure.New(ErrInvalid, result.Err())
	}
	return result.Ok(), nil
}
