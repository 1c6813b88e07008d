package main

import (
	"encoding/json"
	"log/slog"

	"kubehook"
	"kubehook/admission"
)

// editedMap has the fields that the edit needs. The others stay as they are.
type editedMap struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Data map[string]string `json:"data"`
}

func logRequest() error {
	request, found := admission.CurrentRequest()
	if !found {
		slog.Info("no request")
		return nil
	}
	var oldNote any
	if old, ok := admission.OldObject(); ok {
		oldNote = orNull(old.Annotation("note"))
	}
	user := request.User
	line, err := json.Marshal([]any{request.Operation, request.DryRun, user.Username, user.Groups, oldNote})
	if err != nil {
		return err
	}
	slog.Info(string(line))
	return nil
}

// protect refuses to delete a ConfigMap that has the label `protected`.
func protect(event *kubehook.Event, configMap *kubehook.Object) error {
	if _, ok := configMap.Label("protected"); ok {
		event.Report(kubehook.Finding{Rule: "protected", Result: kubehook.Fail, Message: "it must stay"})
	}
	return logRequest()
}

// publish moves the key `draft` of a ConfigMap's data to `text`, and labels the ConfigMap with who did that.
func publish(_ *kubehook.Event, object *kubehook.Object) (kubehook.Patch, error) {
	request, _ := admission.CurrentRequest()
	return kubehook.Edit(object, func(configMap *editedMap) error {
		draft, ok := configMap.Data["draft"]
		if !ok {
			return nil
		}
		configMap.Data["text"] = draft
		delete(configMap.Data, "draft")
		if configMap.Metadata.Labels == nil {
			configMap.Metadata.Labels = map[string]string{}
		}
		configMap.Metadata.Labels["example.com/by"] = request.User.Username
		return nil
	})
}
