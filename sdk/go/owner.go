package kubehook

// OwnerReference is an entry of metadata.ownerReferences. The cluster deletes an object once all of its owners are
// gone. An owner must be cluster-scoped, or in the namespace of what it owns.
type OwnerReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	// Controller is true for the one owner that manages the object.
	Controller bool `json:"controller,omitzero"`
}

// AsOwner names the object as one of another's owners.
func (o *Object) AsOwner() OwnerReference {
	return OwnerReference{APIVersion: o.APIVersion(), Kind: o.Kind(), Name: o.Name(), UID: o.UID()}
}

// AsController names the object as the owner that manages another.
func (o *Object) AsController() OwnerReference {
	reference := o.AsOwner()
	reference.Controller = true
	return reference
}
