package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
)

const (
	orderRows = 10
	rate      = 3
	settings  = `{"rate":3,"currency":"EUR","region":"north"}`
	newOrder  = `{"customer":{"id":8841,"tier":"gold"},"progress":{"status":"new","attempts":1}}`
)

// orderRun is one run of the order workflow in one system. Each row may be on a worker of its own.
type orderRun interface {
	// start begins the run with its input, the settings and the order.
	start(ctx context.Context, input string) error
	// handleRow reads the settings, stores the row's price locally, and adds it to the total and the results.
	// Doing it twice must count once.
	handleRow(ctx context.Context, row int) error
	// setStatus changes progress.status in the order.
	setStatus(ctx context.Context, status string) error
	// summary reads the total, the results and the order.
	summary(ctx context.Context) (orderSummary, error)
	// complete deletes what the run holds, and remembers that it has ended.
	complete(ctx context.Context) error
}

type rowResult struct {
	Row   int `json:"row"`
	Price int `json:"price"`
}

type orderSummary struct {
	Total   int
	Results []rowResult
	Order   struct{ Progress struct{ Status string } }
}

// priced is what a row works out from the settings.
func priced(row int, settings []byte) (rowResult, error) {
	var read struct{ Rate int }
	err := json.Unmarshal(settings, &read)
	return rowResult{row, (row + 1) * read.Rate}, err
}

func (r rowResult) json() string {
	return `{"row":` + strconv.Itoa(r.Row) + `,"price":` + strconv.Itoa(r.Price) + `}`
}

// withStatus is for a system that can only write a whole value.
func withStatus(order, status string) (string, error) {
	var parts map[string]map[string]any
	if err := json.Unmarshal([]byte(order), &parts); err != nil {
		return "", err
	}
	parts["progress"]["status"] = status
	changed, err := json.Marshal(parts)
	return string(changed), err
}

// runOrder makes one whole run and checks its totals. Each row is delivered that many times.
func runOrder(c *caller, deliveries int) error {
	run := c.workflows.order(rand.Text())
	if err := run.start(c.ctx, c.value(c.done)); err != nil {
		return err
	}
	var rows sync.WaitGroup
	failures := make([]error, orderRows*deliveries)
	for i := range failures {
		rows.Go(func() { failures[i] = run.handleRow(c.ctx, i%orderRows) })
	}
	rows.Wait()
	if err := cmp.Or(cmp.Or(failures...), run.setStatus(c.ctx, "priced")); err != nil {
		return err
	}
	summary, err := run.summary(c.ctx)
	return cmp.Or(err, summary.check(), run.complete(c.ctx))
}

func (s orderSummary) check() error {
	var want []rowResult
	for row := range orderRows {
		want = append(want, rowResult{row, (row + 1) * rate})
	}
	slices.SortFunc(s.Results, func(a, b rowResult) int { return a.Row - b.Row })
	if s.Total != rate*orderRows*(orderRows+1)/2 || !slices.Equal(s.Results, want) || s.Order.Progress.Status != "priced" {
		return fmt.Errorf("a run ended with %+v", s)
	}
	return nil
}
