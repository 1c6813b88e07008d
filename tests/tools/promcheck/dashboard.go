package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var (
	labelInLegend = regexp.MustCompile(`\{\{\s*(\w+)\s*\}\}`)
	labelValues   = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
)

// dashboard has the parts of a Grafana dashboard that hold queries.
type dashboard struct {
	Panels     []panel
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
}

type panel struct {
	Title   string
	Targets []struct{ Expr, LegendFormat string }
	// Panels are those of a collapsed row.
	Panels []panel
}

func checkDashboardNames(dashboardPath, metricsPath string) error {
	text, err := os.ReadFile(dashboardPath)
	if err != nil {
		return err
	}
	var board dashboard
	if err := json.Unmarshal(text, &board); err != nil {
		return err
	}
	if len(board.Panels) == 0 {
		return errors.New(dashboardPath + " has no panels")
	}
	exposed, err := loadScrape(metricsPath)
	if err != nil {
		return err
	}
	problems := []error{exposed.checkPanels(board.Panels)}
	for _, variable := range board.Templating.List {
		if variable.Type != "query" {
			continue
		}
		match := labelValues.FindStringSubmatch(variable.Query)
		if match == nil {
			problems = append(problems, fmt.Errorf("$%s: the query is not label_values(SELECTOR, LABEL)", variable.Name))
		} else if err := exposed.checkQuery(match[1], match[2:]); err != nil {
			problems = append(problems, fmt.Errorf("$%s: %w", variable.Name, err))
		}
	}
	return errors.Join(problems...)
}

func (exposed scrape) checkPanels(panels []panel) error {
	var problems []error
	for _, panel := range panels {
		problems = append(problems, exposed.checkPanels(panel.Panels))
		for _, target := range panel.Targets {
			var legend []string
			for _, match := range labelInLegend.FindAllStringSubmatch(target.LegendFormat, -1) {
				legend = append(legend, match[1])
			}
			query := strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")
			if err := exposed.checkQuery(query, legend); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", panel.Title, err))
			}
		}
	}
	return errors.Join(problems...)
}
