// Package counters has Prometheus counters for the path of every request. Unlike
// a prometheus.CounterVec, a Table finds a row with no lock, no allocation and no
// check of the text, and requests can add only a bounded number of rows.
package counters

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// MaxRows is the most rows that Find adds to a table.
const MaxRows = 10_000

// Labels are the values of a table's labels, in order. Those past the table's last are "".
type Labels [4]string

// Metric names one counter of each row.
type Metric struct{ Name, Help string }

// Row has one counter for each metric of its table, in order.
type Row []atomic.Uint64

// Table is some counters that have the same labels. It is a prometheus.Collector,
// and is safe for concurrent use. A row is never removed.
type Table struct {
	descs      []*prometheus.Desc
	labelCount int
	// rows maps Labels to a Row.
	rows sync.Map
	// found is how many rows Find has added.
	found atomic.Int64
}

// New returns an empty table. It takes at most four label names.
func New(labelNames []string, metrics ...Metric) *Table {
	t := &Table{labelCount: len(labelNames)}
	for _, metric := range metrics {
		t.descs = append(t.descs, prometheus.NewDesc(metric.Name, metric.Help, labelNames, nil))
	}
	return t
}

// Find returns the row of some labels that a request chose. It returns nil if the
// row would be new and the table is full. The labels may hold any bytes, and are not kept.
func (t *Table) Find(labels Labels) Row {
	stored, ok := t.rows.Load(labels)
	if ok {
		return stored.(Row)
	}
	if t.found.Load() >= MaxRows {
		return nil
	}
	row, isNew := t.add(labels)
	if isNew {
		t.found.Add(1)
	}
	return row
}

// Keep is Find for labels that the configuration bounds. It always returns a row.
func (t *Table) Keep(labels Labels) Row {
	stored, ok := t.rows.Load(labels)
	if ok {
		return stored.(Row)
	}
	row, _ := t.add(labels)
	return row
}

func (t *Table) add(labels Labels) (row Row, isNew bool) {
	var own Labels
	for i, value := range labels {
		own[i] = strings.Clone(strings.ToValidUTF8(value, "\uFFFD"))
	}
	stored, existed := t.rows.LoadOrStore(own, make(Row, len(t.descs)))
	return stored.(Row), !existed
}

// All yields the rows, in no order.
func (t *Table) All(yield func(Labels, Row) bool) {
	for labels, row := range t.rows.Range {
		if !yield(labels.(Labels), row.(Row)) {
			return
		}
	}
}

// Describe implements prometheus.Collector.
func (t *Table) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range t.descs {
		descs <- desc
	}
}

// Collect implements prometheus.Collector. It leaves out a row whose first counter is 0.
func (t *Table) Collect(metrics chan<- prometheus.Metric) {
	for labels, row := range t.All {
		if row[0].Load() == 0 {
			continue
		}
		for i, desc := range t.descs {
			count := float64(row[i].Load())
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, count, labels[:t.labelCount]...)
		}
	}
}
