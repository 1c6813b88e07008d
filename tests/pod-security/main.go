// Command pod-security compares the pod-security plugin with Kubernetes' own checks, at each level and version.
//
// go.mod pins the newest checks that the project's Go can build, which the linters use. newest.mod pins those of the
// newest Kubernetes release.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"

	"k8s.io/pod-security-admission/api"
)

func main() {
	log.SetFlags(0)
	host := flag.String("kubehook", "", "the kubehook binary")
	module := flag.String("module", "", "the plugin's module")
	seed := flag.Uint64("seed", 1, "the seed of the generated Pods")
	count := flag.Int("pods", 3000, "the number of Pods")
	flag.Parse()
	if *host == "" || *module == "" {
		log.Fatal("pass -kubehook and -module")
	}
	if err := run(*host, *module, *seed, *count); err != nil {
		log.Fatalf("seed %d: %v", *seed, err)
	}
}

func run(host, module string, seed uint64, count int) error {
	pods, err := generate(seed, count, hasCheck("cgroupOptions"))
	if err != nil {
		return err
	}
	if err := checkCoverage(pods); err != nil {
		return err
	}
	oracle, err := newOracle()
	if err != nil {
		return err
	}
	plugin, err := newPlugin(host, module, pods)
	if err != nil {
		return err
	}
	defer plugin.close()

	versions := versionsToCompare()
	for _, level := range []api.Level{api.LevelBaseline, api.LevelRestricted} {
		findings := 0
		for _, version := range versions {
			standard := api.LevelVersion{Level: level, Version: version}
			found, err := plugin.failedRules(standard)
			if err != nil {
				return fmt.Errorf("%s: %w", standard, err)
			}
			for _, pod := range pods {
				expected := oracle.failedRules(standard, pod)
				if !slices.Equal(found[pod.Name], expected) {
					return fmt.Errorf("%s: the plugin fails %v and Kubernetes fails %v on\n%s",
						standard, found[pod.Name], expected, pod.manifest)
				}
				findings += len(expected)
			}
		}
		fmt.Printf("%s: %d Pods agree at %d versions, with %d findings\n", level, count, len(versions), findings)
	}
	return nil
}
