package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"
)

// patience is how long past its time a job may take before the program gives up.
const patience = time.Minute

// job is one line of input. A run is "prepare", then "time" any number of times, then "check".
type job struct {
	Do string
	// With prepare.
	Via, Address, Work             string
	Payloads                       []string
	Callers, Executions, Variables int
	// With prepare, for the work "edit". The executions' ids start with ID, if there is one.
	ID    string
	Calls [][]edit
	// With time.
	Seconds float64
}

// outcome is one line of output. Spans counts those that are due for the job.
type outcome struct {
	Operations int     `json:"operations"`
	Seconds    float64 `json:"seconds"`
	P50        float64 `json:"p50_ms"`
	P99        float64 `json:"p99_ms"`
	Spans      int64   `json:"spans"`
}

// runEnds is when callers stop starting calls.
var runEnds time.Time

// run is a closed loop: each caller makes its next call as soon as the last is answered.
type run struct {
	connections map[[2]string]opener
	workflows   map[[2]string]workflows
	work        work
	callers     []*caller
}

func serveJobs() error {
	jobs, outcomes := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	current := run{connections: map[[2]string]opener{}, workflows: map[[2]string]workflows{}}
	for {
		var next job
		err := jobs.Decode(&next)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		watchdog := time.AfterFunc(patience+seconds(next.Seconds), func() { log.Fatalf("%s hangs", next.Do) })
		result, err := current.do(next)
		watchdog.Stop()
		if err != nil {
			return fmt.Errorf("%s: %w", next.Do, err)
		}
		result.Spans = spansDue.Swap(0)
		if err := outcomes.Encode(result); err != nil {
			return err
		}
	}
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second))
}

func (r *run) do(next job) (outcome, error) {
	switch next.Do {
	case "prepare":
		return outcome{}, r.prepare(next)
	case "time":
		return r.time(seconds(next.Seconds))
	case "check":
		total := 0
		for _, c := range r.callers {
			total += c.done
		}
		return outcome{}, r.each(func(c *caller) error { return r.work.check(c, total) })
	}
	return outcome{}, errors.New("there is no such job")
}

func (r *run) prepare(next job) (err error) {
	route := [2]string{next.Via, next.Address}
	if shape, isWholeRun := wholeRuns[next.Work]; isWholeRun {
		r.work = shape
		return r.prepareWholeRuns(route, next)
	}
	if r.connections[route] == nil {
		if r.connections[route], err = connect(next.Via, next.Address); err != nil {
			return err
		}
	}
	var known bool
	if r.work, known = works[next.Work]; next.Work == "edit" {
		r.work = editing(next.Calls, next.Callers)
	} else if !known {
		return fmt.Errorf("there is no work called %q", next.Work)
	}
	id := cmp.Or(next.ID, rand.Text()[:12])
	r.callers = make([]*caller, next.Callers)
	for i := range r.callers {
		c := &caller{variables: r.connections[route](fmt.Sprintf("%s-%d", id, i%next.Executions)), ctx: traced(), index: i, payloads: next.Payloads}
		for j := range max(r.work.operations, next.Variables) {
			c.names = append(c.names, fmt.Sprintf("v%d_%d", i, j))
		}
		r.callers[i] = c
	}
	return r.each(r.work.prepare)
}

func (r *run) prepareWholeRuns(route [2]string, next job) (err error) {
	if r.workflows[route] == nil {
		if r.workflows[route], err = connectWorkflows(next.Via, next.Address); err != nil {
			return err
		}
	}
	r.callers = make([]*caller, next.Callers)
	for i := range r.callers {
		r.callers[i] = &caller{workflows: r.workflows[route], ctx: traced(), index: i, payloads: next.Payloads}
	}
	return r.each(r.work.prepare)
}

// traced gives a context with a sampled parent span, as the client and as plain gRPC carry it.
func traced() context.Context {
	parent := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled}
	rand.Read(parent.TraceID[:])
	rand.Read(parent.SpanID[:])
	ctx := trace.ContextWithSpanContext(context.Background(), trace.NewSpanContext(parent))
	return metadata.AppendToOutgoingContext(ctx, "traceparent", fmt.Sprintf("00-%s-%s-01", parent.TraceID, parent.SpanID))
}

func (r *run) time(duration time.Duration) (outcome, error) {
	latencies, start := make([][]time.Duration, len(r.callers)), time.Now()
	runEnds = start.Add(duration)
	err := r.each(func(c *caller) error {
		for sent := time.Now(); sent.Before(runEnds) || c.index == 0 && len(latencies[0]) == 0; {
			if err := r.work.step(c); errors.Is(err, errTimeUp) {
				break
			} else if err != nil {
				return err
			}
			answered := time.Now()
			latencies[c.index] = append(latencies[c.index], answered.Sub(sent))
			c.done, sent = c.done+1, answered
		}
		return nil
	})
	result := outcome{Seconds: time.Since(start).Seconds()}
	if all := slices.Sorted(slices.Values(slices.Concat(latencies...))); len(all) > 0 {
		result.Operations = len(all) * r.work.operations
		result.P50, result.P99 = all[len(all)/2].Seconds()*1000, all[len(all)*99/100].Seconds()*1000
	}
	return result, err
}

// each runs a function for all callers at once, and gives one of their errors.
func (r *run) each(do func(*caller) error) error {
	var callers sync.WaitGroup
	failures := make([]error, len(r.callers))
	for i, c := range r.callers {
		callers.Go(func() { failures[i] = do(c) })
	}
	callers.Wait()
	return cmp.Or(failures...)
}
