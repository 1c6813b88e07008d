package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"kubehook"
	"kubehook/cache"
	"kubehook/cluster"
	"kubehook/coverage"
	"kubehook/metrics"
	"kubehook/outbound"
	"kubehook/schedule"
	"kubehook/state"
	"kubehook/subscriptions"
)

// runErrand has one errand for each capability.
func runErrand(event *kubehook.Event, configMap *kubehook.Object) error {
	if err := judge(event, configMap); err != nil {
		return err
	}
	note, _ := configMap.Annotation("note")
	switch errand, _ := configMap.Annotation("do"); errand {
	case "flake":
		if event.Attempt() < 3 {
			return fmt.Errorf("not yet: %s", note)
		}
	case "postpone":
		return postpone(note)
	case "subscriptions":
		return listSubscriptions()
	case "refuse":
		return kubehook.Permanent(fmt.Errorf("never: %s", note))
	case "crash":
		panic("boom: " + note)
	case "describe":
		return describe(configMap)
	case "list":
		return list(configMap)
	case "copy":
		return copyToSecret(configMap, note)
	case "edit":
		return edit(configMap, note)
	case "peek":
		return peek(configMap, note)
	case "trespass":
		return trespass(configMap)
	case "post":
		return post(config.Hook, note)
	case "post-elsewhere":
		return post("https://elsewhere.example.com/token", note)
	case "later":
		return later(event, configMap)
	case "follow":
		return follow(configMap)
	case "dismiss":
		return subscriptions.Dismiss("accounts", configMap.Key())
	case "unfollow":
		return subscriptions.Unsubscribe("accounts")
	case "remember":
		return remember(note)
	case "swap":
		return swap(note)
	case "wrap":
		return wrap(configMap, note)
	case "measure":
		return measure(note)
	case "scale":
		return scale(namesake(configMap, "apps/v1", "Deployment"))
	case "retire":
		deployment := namesake(configMap, "apps/v1", "Deployment")
		return cluster.Delete(deployment, cluster.Foreground(), cluster.GracePeriod(7*time.Second))
	case "drain":
		return drain(configMap.Key())
	case "authorize":
		return authorize(configMap)
	case "file":
		return copyFile(note)
	}
	return nil
}

// judge fails a ConfigMap whose `needs` annotation names one that is missing.
func judge(event *kubehook.Event, configMap *kubehook.Object) error {
	needed, ok := configMap.Annotation("needs")
	if !ok {
		return nil
	}
	found, err := cache.Get("maps", kubehook.Key{Namespace: configMap.Namespace(), Name: needed})
	switch {
	case errors.Is(err, kubehook.ErrNotFound):
		event.Report(kubehook.Finding{
			Rule:      "needs",
			Result:    kubehook.Fail,
			Severity:  kubehook.High,
			Message:   needed + " is missing",
			Category:  "références",
			Field:     "/metadata/annotations/needs",
			Container: "app",
			Image:     "web:1",
		})
	case err != nil:
		return err
	default:
		event.Report(kubehook.Finding{Rule: "needs", Result: kubehook.Pass, Message: found.Name() + " is there"})
	}
	return nil
}

func describe(configMap *kubehook.Object) error {
	var data, absent, whole any
	inTeam, inTeamErr := configMap.Matches("team in (a, b)")
	noTeam, noTeamErr := configMap.Matches("!team")
	_, dataErr := configMap.Field("/data", &data)
	_, absentErr := configMap.Field("/no/such/field", &absent)
	if err := errors.Join(inTeamErr, noTeamErr, dataErr, absentErr, configMap.Decode(&whole)); err != nil {
		return err
	}
	return printLine(fields{
		"apiVersion":      configMap.APIVersion(),
		"kind":            configMap.Kind(),
		"plural":          configMap.Plural(),
		"namespace":       configMap.Namespace(),
		"uid":             configMap.UID(),
		"resourceVersion": configMap.ResourceVersion(),
		"team":            orNull(configMap.Label("team")),
		"labels":          configMap.Labels(),
		"annotations":     configMap.Annotations(),
		"matches":         []bool{inTeam, noTeam},
		"data":            data,
		"absent":          absent,
		"whole":           whole,
		"cluster":         cluster.URL(),
	})
}

func list(configMap *kubehook.Object) error {
	line := fields{}
	team := kubehook.Selection{Namespace: configMap.Namespace(), LabelSelector: "team=a", PageSize: 2}
	for key, objects := range map[string]iter.Seq2[*kubehook.Object, error]{
		"indexed": cache.Lookup("maps", "team", "b"),
		"cached":  cache.List("maps", team),
		"live":    cluster.List("v1", "ConfigMap", team),
	} {
		names := []string{}
		for object, err := range objects {
			if err != nil {
				return err
			}
			names = append(names, object.Name())
		}
		line[key] = names
	}

	nobody := kubehook.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: configMap.Namespace(), Name: "nobody"}
	for key, target := range map[string]kubehook.Target{"itself": configMap.Target(), "nobody": nobody} {
		switch live, err := cluster.Get(target); {
		case errors.Is(err, kubehook.ErrNotFound):
			line[key] = nil
		case err != nil:
			return err
		default:
			line[key] = live.Name()
		}
	}
	return printLine(line)
}

func secretFor(configMap *kubehook.Object, note string) fields {
	metadata := fields{
		"namespace":       configMap.Namespace(),
		"name":            configMap.Name(),
		"ownerReferences": []kubehook.OwnerReference{configMap.AsController()},
	}
	return fields{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": fields{"note": note}}
}

func copyToSecret(configMap *kubehook.Object, note string) error {
	secret, err := cluster.Apply(secretFor(configMap, note))
	if err != nil {
		return err
	}
	if err := cluster.RecordEvent(configMap, "Copied", note); err != nil {
		return err
	}
	slog.Warn("copied " + note)
	return errors.Join(
		metrics.Count("copies_total", metrics.Labels{"kind": secret.Kind()}, 1),
		metrics.Gauge("copy_ratio", nil, 0.5),
	)
}

func edit(configMap *kubehook.Object, note string) error {
	created, err := cluster.Create(secretFor(configMap, note))
	if err != nil {
		return err
	}
	target := created.Target()
	annotate := fields{"metadata": fields{"annotations": fields{"note": note}}}
	if _, err := cluster.MergePatch(target, annotate); err != nil {
		return err
	}
	remove := fields{"op": "remove", "path": "/metadata/annotations/note"}
	if _, err := cluster.JSONPatch(target, []fields{remove}); err != nil {
		return err
	}
	if err := cluster.Delete(target, cluster.IfUnchanged(created)); !errors.Is(err, kubehook.ErrConflict) {
		return err
	}
	fmt.Println("conflict")
	return cluster.Delete(target)
}

// peek reads the part that the note names of a Secret that the tour may write and not get. Then it deletes the Secret.
func peek(configMap *kubehook.Object, part string) error {
	secret, err := cluster.Apply(secretFor(configMap, part))
	if err != nil {
		return err
	}
	lacksUID, uidErr := secret.Lacks("/metadata/uid")
	lacksData, dataErr := secret.Lacks("/data")
	line := fields{"partial": secret.Partial(), "lacks": []bool{lacksUID, lacksData}, "known": secret.JSON()}
	if err := errors.Join(uidErr, dataErr, printLine(line)); err != nil {
		return err
	}
	value, err := readPart(secret, part)
	if err != nil {
		return err
	}
	if err := cluster.Delete(secret.Target()); err != nil {
		return err
	}
	return printLine(fields{"peeked": value})
}

func readPart(object *kubehook.Object, part string) (value any, err error) {
	switch part {
	case "label":
		value, _ = object.Label("example.com/team")
	case "labels":
		value = object.Labels()
	case "annotation":
		value, _ = object.Annotation("note")
	case "annotations":
		value = object.Annotations()
	case "matches":
		value, err = object.Matches("!team")
	case "terminating":
		value = object.Terminating()
	case "whole":
		err = object.Decode(&value)
	default:
		_, err = object.Field(part, &value)
	}
	return value, err
}

// trespass catches the first refusal. The second fails the call permanently.
func trespass(configMap *kubehook.Object) error {
	if err := cluster.Delete(configMap.Target()); !errors.Is(err, kubehook.ErrForbidden) {
		return err
	}
	fmt.Println("forbidden")
	_, err := cache.Get("no-such-subscription", configMap.Key())
	return err
}

func post(url, note string) error {
	body, err := json.Marshal(fields{"note": note})
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return kubehook.Permanent(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-From", "tour")

	response, err := outbound.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := outbound.CheckStatus(response); err != nil {
		return err
	}
	var answer any
	if err := outbound.DecodeJSON(response, &answer); err != nil {
		return err
	}
	return printLine(fields{"status": response.StatusCode, "id": response.Header.Get("X-Id"), "body": answer})
}

func later(event *kubehook.Event, configMap *kubehook.Object) error {
	event.RequeueAfter(time.Minute)
	return errors.Join(
		schedule.Resync("maps", kubehook.Key{Namespace: configMap.Namespace(), Name: "first"}),
		schedule.ResyncSelected("maps", kubehook.Selection{LabelSelector: "team=b"}),
		schedule.Every("soon", 2*time.Minute),
		schedule.Cron("nightly", "0 3 * * *", "Europe/Paris"),
	)
}

func postpone(seconds string) error {
	delay, err := time.ParseDuration(seconds + "s")
	if err != nil {
		return err
	}
	schedule.RetryAfter(delay)
	return errors.New("postponed")
}

func listSubscriptions() error {
	for _, own := range subscriptions.Current() {
		line := map[string]any{
			"name":       own.Name,
			"apiVersion": own.APIVersion,
			"kind":       own.Kind,
			"finalizer":  own.Finalizer,
			"dynamic":    own.Dynamic,
			"coverage": []bool{
				coverage.MayWatch(own.APIVersion, own.Kind),
				coverage.Covers(own.Name, kubehook.Key{Namespace: "shop", Name: "web"}),
				coverage.DeliversAdds(own.Name),
			},
		}
		if own.Plural != "" {
			line["plural"] = own.Plural
			line["namespaced"] = own.Namespaced
		}
		if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
			return err
		}
	}
	return nil
}

// follow follows the ServiceAccount that has the ConfigMap's name.
func follow(configMap *kubehook.Object) error {
	kinds, err := subscriptions.Kinds()
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if !slices.Contains(kind.Granted, "watch") {
			continue
		}
		if err := printLine(fields{"following": kind.Plural, "namespaced": kind.Namespaced}); err != nil {
			return err
		}
		accounts := kubehook.Subscription{APIVersion: kind.APIVersion, Kind: kind.Kind, Name: "accounts"}
		if err := subscriptions.SubscribeFiltered(accounts); err != nil {
			return err
		}
	}
	return subscriptions.Admit("accounts", configMap.Key())
}

func remember(note string) error {
	if err := errors.Join(state.Set("note/"+note, note), state.Set("note/gone", "")); err != nil {
		return err
	}
	state.Delete("note/gone")
	var kept string
	if _, err := state.Get("note/"+note, &kept); err != nil {
		return err
	}
	return printLine(fields{"keys": state.Keys("note/"), "kept": kept})
}

func swap(note string) error {
	taken, takeErr := state.CompareAndSwap("lock", nil, note)
	stolen, stealErr := state.CompareAndSwap("lock", "wrong", nil)
	released, releaseErr := state.CompareAndSwap("lock", note, nil)
	if err := errors.Join(takeErr, stealErr, releaseErr); err != nil {
		return err
	}
	return printLine(fields{"swapped": []bool{taken, stolen, released}, "keys": state.Keys("lock")})
}

// wrap wraps the problem `invalid` once for each word. "context" says nothing about retrying.
func wrap(configMap *kubehook.Object, words string) error {
	_, err := cache.Get("no-such-subscription", configMap.Key())
	for word := range strings.FieldsSeq(words) {
		switch word {
		case "retry":
			err = kubehook.Retry(err)
		case "permanent":
			err = kubehook.Permanent(err)
		default:
			err = fmt.Errorf("cannot look it up: %w", err)
		}
	}
	return err
}

func measure(text string) error {
	quantity, err := kubehook.ParseQuantity(text)
	if err != nil {
		return err
	}
	return printLine(fields{"quantity": quantity})
}

func copyFile(note string) error {
	text, err := os.ReadFile("/in/text.txt")
	if err != nil {
		return err
	}
	return os.WriteFile("/out/copy.txt", append(text, note...), 0o644)
}
