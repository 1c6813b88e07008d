package kubehook

import (
	"cmp"
	"errors"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	admission "kubehook/internal/wit/kubehook_plugin_admission"
)

const emptyPatch = "[]"

// Patch is what OnMutate changes. [Edit] makes one, and the zero value changes nothing.
type Patch struct{ json string }

// Edit decodes the object into a T, runs edit on that, and returns the changes. T is a struct of your own, one from
// k8s.io/api, or a map. Fields that T does not know stay as they are.
//
//	return kubehook.Edit(object, func(pod *corev1.Pod) error {
//		pod.Spec.PriorityClassName = "batch"
//		return nil
//	})
func Edit[T any](object *Object, edit func(*T) error) (Patch, error) {
	var value T
	if err := object.Decode(&value); err != nil {
		return Patch{}, err
	}
	before, err := codec.Encode(&value)
	if err != nil {
		return Patch{}, err
	}
	if err := edit(&value); err != nil {
		return Patch{}, err
	}
	after, err := codec.Encode(&value)
	if err != nil {
		return Patch{}, err
	}
	handle := object.live()
	made := abi.Import(func() wit.Result[string, string] { return admission.MakePatch(handle, before, after) })
	patch, err := orInvalid(made)
	return Patch{patch}, err
}

// mutate leaves an object as it is if only other subscriptions or kinds have an OnMutate.
func (p *Plugin) mutate(heldEvent *call.Event, heldObject *call.Object) (string, error) {
	if !p.hasMutateHandler() {
		return "", Permanent(errors.New("it is granted `mutate`, and has no OnMutate"))
	}
	event, object := (*Event)(heldEvent), (*Object)(heldObject)
	handler := p.handlersOf(event, object).OnMutate
	if handler == nil {
		return emptyPatch, nil
	}
	patch, err := handler(event, object)
	return cmp.Or(patch.json, emptyPatch), err
}

func (p *Plugin) hasMutateHandler() bool {
	for _, handlers := range p.For {
		if handlers.OnMutate != nil {
			return true
		}
	}
	return p.OnMutate != nil
}
