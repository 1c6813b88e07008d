package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// targetLabels are those that Prometheus adds to every series of a Pod.
var targetLabels = []string{"instance", "job", "namespace"}

// scrape holds the labels of each series that a host exposes, by metric.
type scrape map[string][]labels.Labels

func loadScrape(path string) (scrape, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	exposed := scrape{"up": {labels.EmptyLabels()}}
	for line := range strings.Lines(string(text)) {
		end := strings.LastIndexByte(line, ' ')
		if end < 0 || line[0] == '#' {
			continue
		}
		series, err := promQL.ParseMetric(line[:end])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", line, err)
		}
		name := series.Get(model.MetricNameLabel)
		exposed[name] = append(exposed[name], series)
	}
	return exposed, nil
}

func checkRuleNames(rulesPath, metricsPath string) error {
	rules, err := loadRules(rulesPath)
	if err != nil {
		return err
	}
	exposed, err := loadScrape(metricsPath)
	if err != nil {
		return err
	}
	var problems []error
	for _, rule := range rules {
		if err := exposed.checkQuery(rule.Expr, nil); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", rule.Alert, err))
		}
	}
	return errors.Join(problems...)
}

// checkQuery parses a query, and checks its selectors, its groupings, and the labels that are read from its result.
func (exposed scrape) checkQuery(query string, resultLabels []string) error {
	expression, err := promQL.ParseExpr(query)
	if err != nil {
		return err
	}
	problems := []error{exposed.checkLabels(expression, resultLabels)}
	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		switch node := node.(type) {
		case *parser.VectorSelector:
			problems = append(problems, exposed.checkSelector(node))
		case *parser.AggregateExpr:
			problems = append(problems, exposed.checkLabels(node.Expr, node.Grouping))
		}
		return nil
	})
	return errors.Join(problems...)
}

// checkSelector requires a series for each matcher. One with a dashboard's variable needs only its label.
func (exposed scrape) checkSelector(selector *parser.VectorSelector) error {
	if exposed[selector.Name] == nil {
		return fmt.Errorf("no host exposes the metric %s", selector.Name)
	}
	for _, matcher := range selector.LabelMatchers {
		if matcher.Name == model.MetricNameLabel || slices.Contains(targetLabels, matcher.Name) {
			continue
		}
		fits := func(series labels.Labels) bool {
			value := series.Get(matcher.Name)
			return value != "" && (strings.HasPrefix(matcher.Value, "$") || matcher.Matches(value))
		}
		if !slices.ContainsFunc(exposed[selector.Name], fits) {
			return fmt.Errorf("no series of %s matches %s", selector.Name, matcher)
		}
	}
	return nil
}

// checkLabels requires that every metric in an expression has these labels, and that no aggregation drops them.
func (exposed scrape) checkLabels(expression parser.Expr, names []string) error {
	var problems []error
	for _, name := range names {
		hasLabel := func(series labels.Labels) bool { return series.Has(name) }
		parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
			switch node := node.(type) {
			case *parser.VectorSelector:
				if !slices.Contains(targetLabels, name) && !slices.ContainsFunc(exposed[node.Name], hasLabel) {
					problems = append(problems, fmt.Errorf("%s has no label %s", node.Name, name))
				}
			case *parser.AggregateExpr:
				if slices.Contains(node.Grouping, name) == node.Without {
					problems = append(problems, fmt.Errorf("%s drops the label %s", node.Op, name))
				}
			}
			return nil
		})
	}
	return errors.Join(problems...)
}
