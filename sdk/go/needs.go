package kubehook

// Needs are grants that a plugin cannot work without. Asking grants nothing: it loads only if its settings allow them.
type Needs struct {
	// Kubernetes need not repeat a subscription to Secrets.
	Kubernetes []Permission `json:"kubernetes,omitzero"`
	// HTTP has origins, such as "https://api.example.com".
	HTTP []string `json:"http,omitzero"`
	// Files has folders to use with package os.
	Files []Folder `json:"files,omitzero"`
}

// Permission is something that a plugin needs to be allowed in the cluster.
type Permission struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Verbs are RBAC's, such as "get" and "patch", or "mutate" for OnMutate.
	Verbs []string `json:"verbs"`
	// Subresource is, for example, "status" or "eviction", if it needs them on that and not on the object itself.
	Subresource string `json:"subresource,omitzero"`
	// Namespaces and Names are where it needs them. Without any, the administrator chooses.
	Namespaces []string `json:"namespaces,omitzero"`
	Names      []string `json:"names,omitzero"`
}

// Folder is a folder that a plugin needs, by the path at which it sees it.
type Folder struct {
	Path     string `json:"path"`
	Writable bool   `json:"writable,omitzero"`
}
