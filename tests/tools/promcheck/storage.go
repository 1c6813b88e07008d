package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"
)

// step is the time between two samples, and between two evaluations.
const step = time.Minute

// newStorage holds series in memory. Each is in promtool's notation, and starts at the time zero.
func newStorage(descriptions []string) (storage.Queryable, error) {
	var all []promql.Series
	for _, description := range descriptions {
		metric, values, err := promQL.ParseSeriesDesc(description)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", description, err)
		}
		series := promql.Series{Metric: metric}
		for index, value := range values {
			if !value.Omitted {
				series.Floats = append(series.Floats, promql.FPoint{T: int64(index) * step.Milliseconds(), F: value.Value})
			}
		}
		all = append(all, series)
	}
	selectSeries := func(_ bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
		isLeftOut := func(series promql.Series) bool { return !labels.Selector(matchers).Matches(series.Metric) }
		return &seriesSet{rest: slices.DeleteFunc(slices.Clone(all), isLeftOut)}
	}
	return &storage.MockQueryable{MockQuerier: &storage.MockQuerier{SelectMockFunction: selectSeries}}, nil
}

// seriesSet iterates over a slice of series.
type seriesSet struct {
	current promql.Series
	rest    []promql.Series
}

func (set *seriesSet) Next() bool {
	if len(set.rest) == 0 {
		return false
	}
	set.current, set.rest = set.rest[0], set.rest[1:]
	return true
}

func (set *seriesSet) At() storage.Series { return promql.NewStorageSeries(set.current) }

func (*seriesSet) Err() error { return nil }

func (*seriesSet) Warnings() annotations.Annotations { return nil }
