package kubehook

import (
	"cmp"
	"fmt"
	"strings"

	"kubehook/internal/failure"
	objects "kubehook/internal/wit/kubehook_plugin_objects"
)

// Partial reports whether only a part of the object is known, as for a Secret that was deleted while the host was down.
func (o *Object) Partial() bool { return o.live().Partial() }

// Lacks reports whether the value at a JSON pointer, or some of it, is unknown because the object is partial. A bad
// pointer is [ErrInvalid].
func (o *Object) Lacks(pointer string) (bool, error) {
	return orInvalid(ask(o, (*objects.Object).Lacks, pointer))
}

func (o *Object) require(pointer string) error {
	if !o.Partial() {
		return nil
	}
	if lacks, err := o.Lacks(pointer); !lacks {
		return err
	}
	const advice = "check `Lacks` first, or take the known fields from `JSON`"
	message := fmt.Sprintf("cannot read %s of %s: the object is partial; %s", cmp.Or(pointer, "all"), o.Target(), advice)
	return failure.New(ErrPartial, message)
}

// mustHave is require for a method that returns no error.
func (o *Object) mustHave(pointer string) {
	if err := o.require(pointer); err != nil {
		panic(err)
	}
}

// mustHaveEntry is mustHave for one label or annotation.
func (o *Object) mustHaveEntry(field, key string) {
	if o.Partial() {
		o.mustHave("/metadata/" + field + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key))
	}
}
