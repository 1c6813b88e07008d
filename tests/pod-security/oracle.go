package main

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// rules has the plugin's rule for each of Kubernetes' checks.
var rules = map[policy.CheckID]string{
	"allowPrivilegeEscalation":   "privilege-escalation",
	"appArmorProfile":            "apparmor",
	"capabilities_baseline":      "capabilities",
	"capabilities_restricted":    "capabilities",
	"cgroupOptions":              "cgroup-options",
	"hostNamespaces":             "host-namespaces",
	"hostPathVolumes":            "host-path-volumes",
	"hostPorts":                  "host-ports",
	"hostProbesAndHostLifecycle": "host-probes",
	"privileged":                 "privileged",
	"procMount":                  "proc-mount",
	"procMount_restricted":       "proc-mount",
	"restrictedVolumes":          "volume-types",
	"runAsNonRoot":               "run-as-non-root",
	"runAsUser":                  "run-as-user",
	"seLinuxOptions":             "selinux",
	"seccompProfile_baseline":    "seccomp",
	"seccompProfile_restricted":  "seccomp",
	"sysctls":                    "sysctls",
	"windowsHostProcess":         "host-process",
}

// oracle runs Kubernetes' checks, with the plugin's rule as the reason of each result.
type oracle struct {
	evaluator policy.Evaluator
}

func newOracle() (oracle, error) {
	checks := policy.DefaultChecks()
	for _, check := range checks {
		rule, isKnown := rules[check.ID]
		if !isKnown {
			return oracle{}, fmt.Errorf("the plugin has no rule for the check %s", check.ID)
		}
		for index, form := range check.Versions {
			check.Versions[index].CheckPod = func(metadata *metav1.ObjectMeta, spec *corev1.PodSpec) policy.CheckResult {
				return policy.CheckResult{Allowed: form.CheckPod(metadata, spec).Allowed, ForbiddenReason: rule}
			}
		}
	}
	evaluator, err := policy.NewEvaluator(checks, nil)
	return oracle{evaluator}, err
}

// failedRules returns the rules that the Pod fails, sorted.
func (o oracle) failedRules(standard api.LevelVersion, pod testPod) []string {
	var failed []string
	for _, result := range o.evaluator.EvaluatePod(standard, &pod.ObjectMeta, &pod.Spec) {
		if !result.Allowed {
			failed = append(failed, result.ForbiddenReason)
		}
	}
	slices.Sort(failed)
	return failed
}

func hasCheck(id policy.CheckID) bool {
	return slices.ContainsFunc(policy.DefaultChecks(), func(check policy.Check) bool { return check.ID == id })
}

// versionsToCompare returns every version up to the one after the last change, a far later one, and latest.
func versionsToCompare() []api.Version {
	lastChange := 0
	for _, check := range policy.DefaultChecks() {
		lastChange = max(lastChange, check.Versions[len(check.Versions)-1].MinimumVersion.Minor())
	}
	var versions []api.Version
	for minor := 0; minor <= lastChange+1; minor++ {
		versions = append(versions, api.MajorMinorVersion(1, minor))
	}
	return append(versions, api.MajorMinorVersion(1, 100), api.LatestVersion())
}

// checkCoverage requires that each form of each check passes a Pod, and differs on one from the form before it.
func checkCoverage(pods []testPod) error {
	for _, check := range policy.DefaultChecks() {
		// Every Pod passes before a check exists.
		before := slices.Repeat([]bool{true}, len(pods))
		for _, form := range check.Versions {
			var allowed []bool
			for _, pod := range pods {
				allowed = append(allowed, form.CheckPod(&pod.ObjectMeta, &pod.Spec).Allowed)
			}
			if slices.Equal(allowed, before) || !slices.Contains(allowed, true) {
				return fmt.Errorf("the Pods do not test %s of %s: use more, or extend pods.go", check.ID, form.MinimumVersion)
			}
			before = allowed
		}
	}
	return nil
}
