// Package admission has the request that the API server is about to admit, for a plugin whose settings have
// `admission`.
//
// A policy's add handler gets the submitted object, and a failing finding refuses the request. These calls can read
// caches and log. They cannot write, read live or send HTTP requests.
package admission

import (
	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	admission "kubehook/internal/wit/kubehook_plugin_admission"
)

// Request is a request, without its object.
type Request struct {
	// Operation is what the request does. OnDelete gets a delete, and may report.
	Operation kubehook.Operation `json:"operation"`
	// Subresource is empty, or for a Pod "ephemeralcontainers" or "resize".
	Subresource string `json:"subresource,omitzero"`
	// DryRun is whether the API server will store nothing.
	DryRun bool `json:"dryRun"`
	User   User `json:"user"`
}

// User is who makes a request.
type User struct {
	// Username is, for example, "system:serviceaccount:shop:deployer".
	Username string `json:"username"`
	// UID tells two users of one name apart.
	UID    string   `json:"uid"`
	Groups []string `json:"groups"`
	// Extra is what else the authenticator has said of the user.
	Extra map[string][]string `json:"extra"`
}

// Active reports whether this instance answers admission requests, and gets no events. It works in Init.
func Active() bool { return admission.Active() }

// CurrentRequest returns the request of this call, and whether it has one. There is none in an audit, or for the old
// object of an update.
func CurrentRequest() (request Request, found bool) {
	json := abi.Import(admission.Request)
	if json.IsNone() {
		return request, false
	}
	// The host wrote this JSON, so an error is a bug there.
	if err := codec.Decode(abi.Bytes(json.Some()), &request, "the request"); err != nil {
		panic(err)
	}
	return request, true
}

// OldObject returns the object as it is stored, and true, if the request is an update.
func OldObject() (*kubehook.Object, bool) {
	old := abi.Import(admission.OldObject)
	if old.IsNone() {
		return nil, false
	}
	return (*kubehook.Object)(call.Hold(old.Some())), true
}
