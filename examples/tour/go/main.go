// The tour prints a line for each event. When a ConfigMap is added or updated, it also runs the errand that its `do`
// annotation names. Deployments go to a reconciler instead. At admission, which has no stdout, it logs the request.
package main

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"

	"kubehook"
	"kubehook/admission"
	"kubehook/schedule"
	"kubehook/state"
)

var config struct{ Hook string }

type fields = map[string]any

func main() {
	kubehook.Register(kubehook.Plugin{
		Name:           "tour",
		NamespaceLocal: true,
		DurableState:   true,
		Concurrency:    2,
		Subscriptions: []kubehook.Subscription{{
			APIVersion: "v1",
			Kind:       "ConfigMap",
			Name:       "maps",
			Operations: []kubehook.Operation{kubehook.OperationCreate, kubehook.OperationUpdate, kubehook.OperationDelete},
			Indexes:    map[string]kubehook.Index{"team": kubehook.ByLabel("team")},
		}, {
			APIVersion:        "apps/v1",
			Kind:              "Deployment",
			Name:              "workloads",
			NamespaceSelector: "!frozen",
			Events:            []kubehook.EventKind{kubehook.Add, kubehook.Update},
			Reconcile:         true,
			Owns:              []kubehook.Subscription{{APIVersion: "v1", Kind: "Pod"}},
		}},
		Needs: kubehook.Needs{
			Kubernetes: []kubehook.Permission{
				{APIVersion: "v1", Kind: "Secret", Verbs: []string{"patch"}},
				{APIVersion: "apps/v1", Kind: "Deployment", Subresource: "scale", Verbs: []string{"patch"}},
			},
		},
		Config:      &config,
		Init:        checkConfig,
		For:         map[string]kubehook.Handlers{"Deployment": {OnChange: reconcile}},
		OnAdd:       onAdd,
		OnUpdate:    onUpdate,
		OnResync:    onResync,
		OnDelete:    onDelete,
		OnFinalize:  onFinalize,
		OnMutate:    publish,
		OnSynced:    onSynced,
		OnTimer:     onTimer,
		OnConfigure: onConfigure,
		OnRequest:   onRequest,
	})
}

func checkConfig() error {
	if config.Hook == "" {
		return kubehook.Permanent(errors.New("`config` has no `hook`"))
	}
	return nil
}

func onAdd(event *kubehook.Event, object *kubehook.Object) error {
	var err error
	if admission.Active() {
		err = logRequest()
	} else {
		err = announce("add", event, object, fields{"initial": event.Initial()})
	}
	if err != nil {
		return err
	}
	return runErrand(event, object)
}

func onUpdate(event *kubehook.Event, old, object *kubehook.Object) error {
	oldNote, err := noteOf(old)
	if err != nil {
		return err
	}
	more := fields{"oldNote": oldNote, "oldPartial": old.Partial(), "merged": event.Merged()}
	if err := announce("update", event, object, more); err != nil {
		return err
	}
	return runErrand(event, object)
}

func onResync(event *kubehook.Event, object *kubehook.Object) error {
	if err := announce("resync", event, object, fields{"cause": event.Cause()}); err != nil {
		return err
	}
	return judge(event, object)
}

func onDelete(event *kubehook.Event, object *kubehook.Object) error {
	if admission.Active() {
		return protect(event, object)
	}
	exists, err := event.StillExists()
	if err != nil {
		return err
	}
	more := fields{
		"finalStateUnknown": event.FinalStateUnknown(),
		"stillExists":       exists,
		"unsubscribed":      event.Unsubscribed(),
	}
	return announce("delete", event, object, more)
}

func onFinalize(event *kubehook.Event, object *kubehook.Object) error {
	return announce("finalize", event, object, fields{"terminating": object.Terminating()})
}

func onSynced() error {
	slog.Info("synced")
	return nil
}

func onTimer(name string) error {
	if err := printLine(fields{"timer": name}); err != nil {
		return err
	}
	return schedule.Cancel(name)
}

func onConfigure(maps []kubehook.ConfigMap) error {
	for _, configMap := range maps {
		if err := printLine(fields{"configured": configMap.Name, "data": configMap.Data}); err != nil {
			return err
		}
	}
	return nil
}

func onRequest(request *kubehook.Request) (kubehook.Response, error) {
	headers := map[string][]string{"x-query": {request.RawQuery}, "x-to": {request.Header("x-from")}}
	return kubehook.Response{Status: 201, Headers: headers, Body: request.Body}, nil
}

// announce keeps the count of calls in state, so it goes on across a restart, or a reload into another language.
func announce(what string, event *kubehook.Event, object *kubehook.Object, line fields) error {
	var calls uint64
	if _, err := state.Get("calls", &calls); err != nil {
		return err
	}
	calls++
	if err := state.Set("calls", calls); err != nil {
		return err
	}
	reason, reasonErr := event.DeleteReason()
	note, noteErr := noteOf(object)
	if err := errors.Join(reasonErr, noteErr); err != nil {
		return err
	}
	line["event"] = what
	line["subscription"] = event.Subscription()
	line["name"] = object.Name()
	line["id"] = event.ID()
	line["reason"] = orNull(string(reason), reason != "")
	line["partial"] = object.Partial()
	line["note"] = note
	line["attempt"] = event.Attempt()
	line["calls"] = calls
	return printLine(line)
}

// noteOf checks first, since a partial object may lack its annotations, and reading one would then panic.
func noteOf(object *kubehook.Object) (any, error) {
	if lacks, err := object.Lacks("/metadata/annotations/note"); lacks || err != nil {
		return nil, err
	}
	return orNull(object.Annotation("note")), nil
}

func printLine(line fields) error {
	return json.NewEncoder(os.Stdout).Encode(line)
}

func orNull[T any](value T, ok bool) any {
	if !ok {
		return nil
	}
	return value
}
