package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"k8s.io/pod-security-admission/api"
)

// plugin runs `kubehook check` on a temporary folder, which is also the host's home.
type plugin struct {
	host   string
	folder string
}

type finding struct {
	Rule     string
	Result   string
	Message  string
	Resource struct{ Name string }
}

func newPlugin(host, module string, pods []testPod) (plugin, error) {
	wasm, err := os.ReadFile(module)
	if err != nil {
		return plugin{}, err
	}
	folder, err := os.MkdirTemp("", "pod-security-")
	if err != nil {
		return plugin{}, err
	}
	var manifests []byte
	for _, pod := range pods {
		manifests = fmt.Appendf(manifests, "%s\n", pod.manifest)
	}
	p := plugin{host: host, folder: folder}
	if err := errors.Join(p.save("pod-security.wasm", wasm), p.save("pods.json", manifests)); err != nil {
		p.close()
		return plugin{}, err
	}
	return p, nil
}

// failedRules returns the rules that each Pod fails, sorted, by the Pod's name.
func (p plugin) failedRules(standard api.LevelVersion) (map[string][]string, error) {
	settings := fmt.Appendf(nil, "config: {level: %s, version: %s}\n", standard.Level, standard.Version)
	if err := p.save("pod-security.yaml", settings); err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	check := exec.Command(p.host, "check", p.path("pod-security.wasm"), "-f", p.path("pods.json"), "-o", "json",
		"--fail-on", "never")
	check.Env = []string{"HOME=" + p.path("home")}
	check.Stderr = &stderr
	stdout, err := check.Output()
	if err != nil {
		return nil, fmt.Errorf("kubehook check: %w\n%s", err, &stderr)
	}
	var findings []finding
	if err := json.Unmarshal(stdout, &findings); err != nil {
		return nil, fmt.Errorf("the output of kubehook check: %w", err)
	}
	failed := map[string][]string{}
	for _, finding := range findings {
		if finding.Result != "fail" {
			return nil, fmt.Errorf("a finding is not a failure: %+v", finding)
		}
		failed[finding.Resource.Name] = append(failed[finding.Resource.Name], finding.Rule)
	}
	// Each container that fails a rule is a finding.
	for pod, names := range failed {
		slices.Sort(names)
		failed[pod] = slices.Compact(names)
	}
	return failed, nil
}

func (p plugin) path(name string) string {
	return filepath.Join(p.folder, name)
}

func (p plugin) save(name string, content []byte) error {
	return os.WriteFile(p.path(name), content, 0o600)
}

func (p plugin) close() {
	os.RemoveAll(p.folder)
}
