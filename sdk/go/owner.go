package kubehook

import "slices"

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

// Owners returns metadata.ownerReferences.
func (o *Object) Owners() ([]OwnerReference, error) {
	var owners []OwnerReference
	_, err := o.Field("/metadata/ownerReferences", &owners)
	return owners, err
}

// Controller returns the owner that manages the object, and whether there is one.
func (o *Object) Controller() (controller OwnerReference, found bool, err error) {
	owners, err := o.Owners()
	if err != nil {
		return controller, false, err
	}
	for _, owner := range owners {
		if owner.Controller {
			return owner, true, nil
		}
	}
	return controller, false, nil
}

// OwnedBy reports whether owner is among the object's owners, by UID.
func (o *Object) OwnedBy(owner *Object) (bool, error) {
	owners, err := o.Owners()
	uid := owner.UID()
	return slices.ContainsFunc(owners, func(reference OwnerReference) bool { return reference.UID == uid }), err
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
