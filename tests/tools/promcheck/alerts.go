package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"go.yaml.in/yaml/v3"
)

// labelInAnnotation finds the labels that an annotation's template prints.
var labelInAnnotation = regexp.MustCompile(`\$labels\.(\w+)`)

// alertCase is one unit test of a rules file.
type alertCase struct {
	Name string
	// Series are in promtool's notation, such as `up{job="a"} 1 0x10`.
	Series []string
	// Firing lists, for some times, every alert that fires then, as `Name{labels}`.
	Firing map[model.Duration][]string
}

// testAlerts runs every case, and requires that each alert fires in at least one.
func testAlerts(rulesPath, casesPath string) error {
	rules, err := loadRules(rulesPath)
	if err != nil {
		return err
	}
	cases, err := loadCases(casesPath)
	if err != nil {
		return err
	}
	var problems []error
	fired := map[string]bool{}
	for _, test := range cases {
		if err := test.run(rules, fired); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", test.Name, err))
		}
	}
	for _, rule := range rules {
		if !fired[rule.Alert] {
			problems = append(problems, fmt.Errorf("%s fires in no case", rule.Alert))
		}
	}
	return errors.Join(problems...)
}

func loadCases(path string) ([]alertCase, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	var cases []alertCase
	err = decoder.Decode(&cases)
	return cases, err
}

// run compares the alerts that fire with those that the case lists, and adds their names to fired.
func (test alertCase) run(rules []rulefmt.Rule, fired map[string]bool) error {
	data, err := newStorage(test.Series)
	if err != nil {
		return err
	}
	for at, listed := range test.Firing {
		var wanted, found []string
		for _, text := range listed {
			alert, err := promQL.ParseMetric(text)
			if err != nil {
				return err
			}
			wanted = append(wanted, alert.String())
		}
		for _, rule := range rules {
			alerts, err := firing(rule, data, time.Duration(at))
			if err != nil {
				return fmt.Errorf("%s: %w", rule.Alert, err)
			}
			for _, alert := range alerts {
				fired[rule.Alert] = true
				found = append(found, alert.String())
			}
		}
		slices.Sort(wanted)
		slices.Sort(found)
		if !slices.Equal(found, wanted) {
			return fmt.Errorf("at %s, %v fire, and not %v", at, found, wanted)
		}
	}
	return nil
}

// firing returns the series that a rule's query has given at every step of its `for`, named after the alert.
func firing(rule rulefmt.Rule, data storage.Queryable, at time.Duration) ([]labels.Labels, error) {
	pending := time.Duration(rule.For)
	if at < pending {
		return nil, nil
	}
	engine := promql.NewEngine(promql.EngineOpts{MaxSamples: 1e6, Timeout: time.Minute, Parser: promQL})
	end := time.Unix(0, 0).Add(at)
	query, err := engine.NewRangeQuery(context.Background(), data, nil, rule.Expr, end.Add(-pending), end, step)
	if err != nil {
		return nil, err
	}
	defer query.Close()
	matrix, err := query.Exec(context.Background()).Matrix()
	if err != nil {
		return nil, err
	}
	var alerts []labels.Labels
	for _, series := range matrix {
		if len(series.Floats) <= int(pending/step) {
			continue
		}
		for _, annotation := range rule.Annotations {
			for _, match := range labelInAnnotation.FindAllStringSubmatch(annotation, -1) {
				if !series.Metric.Has(match[1]) {
					return nil, fmt.Errorf("an annotation prints the label %s, which %s lacks", match[1], series.Metric)
				}
			}
		}
		alerts = append(alerts, labels.NewBuilder(series.Metric).Set(model.MetricNameLabel, rule.Alert).Labels())
	}
	return alerts, nil
}
