// Command promcheck checks alert rules and dashboards with Prometheus's own libraries.
//
//	promcheck alerts RULES CASES      evaluates the rules on the series of each case
//	promcheck rules RULES METRICS     checks that the rules name only what the scrape METRICS has
//	promcheck dashboard FILE METRICS  checks the same of a Grafana dashboard
//
// Rules are loaded as `promtool check rules` loads them. promtool itself links every cloud's SDK, and takes far longer
// to build.
package main

import (
	"errors"
	"log"
	"log/slog"
	"os"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql/parser"
)

var promQL = parser.NewParser(parser.Options{})

var commands = map[string]func(first, second string) error{
	"alerts":    testAlerts,
	"rules":     checkRuleNames,
	"dashboard": checkDashboardNames,
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 || commands[os.Args[1]] == nil {
		log.Fatal("usage: promcheck alerts RULES CASES | rules RULES METRICS | dashboard FILE METRICS")
	}
	if err := commands[os.Args[1]](os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

// loadRules returns the rules of every group in a file.
func loadRules(path string) ([]rulefmt.Rule, error) {
	file, problems := rulefmt.ParseFile(path, false, model.LegacyValidation, promQL, slog.Default())
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	var rules []rulefmt.Rule
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		return nil, errors.New(path + " has no rules")
	}
	return rules, nil
}
