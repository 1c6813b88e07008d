package cluster

import (
	"errors"
	"time"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"kubehook"
	"kubehook/internal/abi"
	"kubehook/internal/codec"
	"kubehook/internal/remote"
	subresources "kubehook/internal/wit/kubehook_plugin_subresources"
	types "kubehook/internal/wit/kubehook_plugin_types"
)

type jsonResult = wit.Result[string, types.Problem]

// GetSubresource decodes a subresource, such as "scale". It needs get on that subresource.
func GetSubresource(target kubehook.Target, subresource string, into any) error {
	return receive(into, func() jsonResult { return subresources.Get(remote.Target(target), abi.Text(subresource)) })
}

// CreateSubresource posts to a subresource, such as "binding", and decodes the answer unless into is nil. It needs
// create on that subresource.
func CreateSubresource(target kubehook.Target, subresource string, body, into any, options ...Option) error {
	return send(body, into, options, func(body, options string) jsonResult {
		return subresources.Create(remote.Target(target), abi.Text(subresource), body, options)
	})
}

// UpdateSubresource replaces a subresource, such as "approval", and decodes the answer unless into is nil. It needs
// update on that subresource.
func UpdateSubresource(target kubehook.Target, subresource string, body, into any, options ...Option) error {
	return send(body, into, options, func(body, options string) jsonResult {
		return subresources.Update(remote.Target(target), abi.Text(subresource), body, options)
	})
}

// Review sends a review, such as a SubjectAccessReview, and decodes the answer, which has its status. It needs create
// on the review's kind.
func Review(review, into any) error {
	return send(review, into, nil, func(body, _ string) jsonResult { return subresources.Review(body) })
}

// Scale sets the replicas of a workload. It needs patch on the subresource scale.
func Scale(target kubehook.Target, replicas int, options ...Option) error {
	patch := map[string]any{"spec": map[string]int{"replicas": replicas}}
	_, err := MergePatch(target, patch, append([]Option{Subresource("scale")}, options...)...)
	return err
}

// Evict evicts a Pod. A refusal by a PodDisruptionBudget is [kubehook.ErrConflict]. It needs create on the subresource
// eviction.
func Evict(pod kubehook.Key, options ...Option) error {
	return CreateSubresource(coreTarget("Pod", pod), "eviction", struct{}{}, nil, options...)
}

// TokenOptions say what a token is good for. The zero value has the API server's defaults.
type TokenOptions struct {
	// Audiences are those who should accept the token.
	Audiences []string
	// Expiration is how long it should last. The API server may choose otherwise, and takes no less than 10 minutes.
	Expiration time.Duration
}

// Token returns a new token of a ServiceAccount. The host masks it in logs, and a dry run gets a placeholder. It needs
// create on the subresource token.
func Token(account kubehook.Key, options TokenOptions) (string, error) {
	spec := struct {
		Audiences         []string `json:"audiences,omitzero"`
		ExpirationSeconds int64    `json:"expirationSeconds,omitzero"`
	}{options.Audiences, seconds(options.Expiration)}
	var answer struct{ Status struct{ Token string } }
	err := CreateSubresource(coreTarget("ServiceAccount", account), "token", map[string]any{"spec": spec}, &answer)
	if err == nil && answer.Status.Token == "" {
		err = errors.New("the API server returned no token for ServiceAccount " + account.String())
	}
	return answer.Status.Token, err
}

// LogOptions say which part of a Pod's log to read.
type LogOptions struct {
	// Container is required if the Pod has several.
	Container string `json:"container,omitzero"`
	// TailLines is how many of the last lines to read. The default is 1000.
	TailLines int `json:"tailLines,omitzero"`
	// Since leaves out the lines that are older.
	Since time.Duration `json:"-"`
	// Previous reads the log of the container's previous run.
	Previous bool `json:"previous,omitzero"`
	// Timestamps starts each line with its time.
	Timestamps bool `json:"timestamps,omitzero"`
	// LimitBytes is the most to return. The default and the limit are 1 MiB.
	LimitBytes int `json:"limitBytes,omitzero"`
}

// PodLog returns the end of a container's log. If it is truncated at LimitBytes, the newest lines are missing. It
// needs get on the subresource log.
func PodLog(pod kubehook.Key, options LogOptions) (text string, truncated bool, err error) {
	encoded := codec.MustEncode(struct {
		LogOptions
		SinceSeconds int64 `json:"sinceSeconds,omitzero"`
	}{options, seconds(options.Since)})
	log, err := remote.Ask(func() wit.Result[subresources.PodLog, types.Problem] {
		return subresources.ReadLog(remote.Key(pod), encoded)
	})
	return log.Text, log.Truncated, err
}

func coreTarget(kind string, key kubehook.Key) kubehook.Target {
	return kubehook.Target{APIVersion: "v1", Kind: kind, Namespace: key.Namespace, Name: key.Name}
}

func send(body, into any, options []Option, binding func(body, options string) jsonResult) error {
	encodedBody, err := codec.Encode(body)
	if err != nil {
		return err
	}
	encodedOptions := encodeOptions(options)
	return receive(into, func() jsonResult { return binding(encodedBody, encodedOptions) })
}

func receive(into any, binding func() jsonResult) error {
	answer, err := remote.Ask(binding)
	if err != nil || into == nil {
		return err
	}
	return codec.Decode(abi.Bytes(answer), into, "the API server's answer")
}
