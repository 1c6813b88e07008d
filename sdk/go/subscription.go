package kubehook

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"kubehook/internal/abi"
)

// Subscription is which objects a plugin is told of, and when. Each field is the settings key of its name, and only
// APIVersion and Kind are required.
type Subscription struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Name is what events carry, and what settings and caches refer to. The default is the resource's plural.
	Name string `json:"name,omitzero"`

	// Namespaces and ExcludeNamespaces are names in which "*" stands for any text.
	Namespaces        []string `json:"namespaces,omitzero"`
	ExcludeNamespaces []string `json:"excludeNamespaces,omitzero"`
	// NamespaceSelector picks namespaces by their labels, as in "team in (shop, search)".
	NamespaceSelector string `json:"namespaceSelector,omitzero"`
	// LabelSelector is, for example, "app in (web, api), !legacy".
	LabelSelector string `json:"labelSelector,omitzero"`
	// FieldSelector is, for example, "status.phase=Failed".
	FieldSelector string `json:"fieldSelector,omitzero"`

	// Resync resyncs every object this often.
	Resync time.Duration `json:"-"`
	// Changes delivers an update only when the value at one of these JSON pointers differs.
	Changes []string `json:"changes,omitzero"`
	// Events delivers only these. Nil delivers all, and an empty slice keeps the cache and delivers nothing.
	Events []EventKind `json:"events,omitzero"`
	// Operations are the requests that the plugin gets at admission. Nil is create and update, if Events has Add.
	// With empty Events beside them, the subscription is for admission alone, and has no cache.
	Operations []Operation `json:"operations,omitzero"`

	// Keep caches only metadata and the values at these JSON pointers.
	Keep []string `json:"keep,omitzero"`
	// MetadataOnly has the API server send only metadata.
	MetadataOnly bool `json:"metadataOnly,omitzero"`
	// ManagedFields keeps metadata.managedFields, which is otherwise cut.
	ManagedFields bool `json:"managedFields,omitzero"`
	// Indexes are for lookups in the cache, by name.
	Indexes map[string]Index `json:"indexes,omitzero"`

	// Optional starts the plugin even while this kind is not installed, or cannot be listed.
	Optional bool `json:"optional,omitzero"`
	// Finalizer keeps each object from going until OnFinalize succeeds. It needs patch.
	Finalizer bool `json:"finalizer,omitzero"`

	// Reconcile delivers only the newest version of each object. The object is resynced when something changes that its
	// last call read from a cache, and not for what that call wrote.
	Reconcile bool `json:"reconcile,omitzero"`
	// Owns implies Reconcile, and has a cache for each kind of child. When a child changes or goes, its owner is
	// resynced with the cause "owned". An entry has no Events, Operations, Finalizer, Resync, Reconcile or Owns.
	Owns []Subscription `json:"owns,omitzero"`
}

// MarshalJSON implements [json.Marshaler], with the form that a subscription has in a settings file.
func (s Subscription) MarshalJSON() ([]byte, error) {
	type fields Subscription
	encoded := struct {
		fields
		Resync string `json:"resync,omitzero"`
	}{fields: fields(s)}
	if s.Resync != 0 {
		encoded.Resync = strconv.FormatUint(abi.Milliseconds(s.Resync), 10) + "ms"
	}
	return json.Marshal(encoded)
}

// EventKind is a kind of event.
type EventKind string

// The kinds of event.
const (
	Add    EventKind = "add"
	Update EventKind = "update"
	Delete EventKind = "delete"
	Resync EventKind = "resync"
)

// Operation is what a request at admission does to its object.
type Operation string

// The operations.
const (
	OperationCreate Operation = "CREATE"
	OperationUpdate Operation = "UPDATE"
	OperationDelete Operation = "DELETE"
)

// Index is what an index files an object under.
type Index struct{ setting any }

// ByFields files an object under the values at these JSON pointers, in which "*" stands for every element of an
// array. A map of strings gives "key=value" for each entry.
func ByFields(pointers ...string) Index { return Index{map[string][]string{"fields": pointers}} }

// ByLabel files an object under the value of this label.
func ByLabel(key string) Index { return Index{map[string]string{"label": key}} }

// ByAnnotation files an object under the value of this annotation.
func ByAnnotation(key string) Index {
	return ByFields("/metadata/annotations/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1"))
}

// ByOwner files an object under the UID of each of its owners.
func ByOwner() Index { return Index{"owner"} }

// MarshalJSON implements [json.Marshaler], with the form that an index has in a settings file.
func (i Index) MarshalJSON() ([]byte, error) { return json.Marshal(i.setting) }
