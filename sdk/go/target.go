package kubehook

// Key names an object within a kind. Namespace is "" for a cluster-scoped one.
type Key struct {
	Namespace string `json:"namespace,omitzero"`
	Name      string `json:"name"`
}

// String returns "namespace/name".
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// Target names an object in the cluster. Namespace is "" for a cluster-scoped one.
type Target struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
}

// String returns "Kind namespace/name".
func (t Target) String() string {
	return t.Kind + " " + Key{t.Namespace, t.Name}.String()
}

// Selection is which objects to list or resync. An object must meet every condition, and the zero value has none.
type Selection struct {
	Namespace string
	// LabelSelector is, for example, "app in (web, api), !legacy".
	LabelSelector string
	// FieldSelector is, for example, "status.phase=Failed". It is only for a list from the cluster.
	FieldSelector string
	// Index and Value select what an index of the subscription has under that value. They are only for a cache.
	Index, Value string
	// PageSize is how many objects a list fetches at a time, from 1 to 1000. The default is 250.
	PageSize int
}
