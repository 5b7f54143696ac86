package main

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	runvars "runvars.example/client"
)

// clientWorkflows makes whole runs through the Go client.
type clientWorkflows struct {
	client *runvars.Client
	// oneByOne makes a call for each write, instead of one Apply for a step's writes.
	oneByOne bool
}

// clientRun is one execution.
type clientRun struct {
	*runvars.Execution
	oneByOne bool
}

func (w clientWorkflows) run(id string) clientRun {
	return clientRun{w.client.Execution(id), w.oneByOne}
}

func (w clientWorkflows) order(id string) orderRun { return w.run(id) }

func (w clientWorkflows) conversation(id string) conversationRun { return w.run(id) }

// write makes a step's mutations, under its key if it has one.
func (r clientRun) write(ctx context.Context, in *runvars.Execution, key string, mutations ...runvars.Mutation) error {
	spansDue.Add(int64(len(mutations)))
	if !r.oneByOne {
		_, err := in.Apply(ctx, mutations, runvars.IdempotencyKey(key))
		return err
	}
	for i := range mutations {
		own := key
		if key != "" {
			own += strconv.Itoa(i)
		}
		if _, err := in.Apply(ctx, mutations[i:i+1], runvars.IdempotencyKey(own)); err != nil {
			return err
		}
	}
	return nil
}

// read decodes each of the named variables into the next destination.
func (r clientRun) read(ctx context.Context, names []string, into ...any) error {
	snapshot, err := r.Read(ctx, names)
	for i, variable := range snapshot.Variables {
		err = cmp.Or(err, json.Unmarshal([]byte(variable.Value), into[i]))
	}
	return oneSpan(snapshot, err)
}

func (r clientRun) start(ctx context.Context, input string) error {
	return cmp.Or(
		oneSpan(r.Start(ctx, runvars.Workflow("orders"), runvars.WorkflowInput(runvars.RawJSON(input)))),
		r.write(ctx, r.Execution, "",
			runvars.Set("settings", runvars.RawJSON(settings)), runvars.Set("order", runvars.RawJSON(newOrder)),
			runvars.Set("total", runvars.RawJSON("0")), runvars.Set("results", runvars.RawJSON("[]"))),
	)
}

func (r clientRun) handleRow(ctx context.Context, row int) error {
	in := r.Scope("rows", strconv.Itoa(row)).Node("price")
	read, _, err := in.Get(ctx, "settings")
	if oneSpan(read, err) != nil {
		return err
	}
	result, err := priced(row, []byte(read))
	return cmp.Or(err, r.write(ctx, in, "count",
		runvars.Set("price", result.Price, runvars.Local()),
		runvars.Increment("total", result.Price),
		runvars.Append("results", runvars.RawJSON(result.json())),
	))
}

func (r clientRun) setStatus(ctx context.Context, status string) error {
	return oneSpan(r.Set(ctx, "order.progress.status", status))
}

func (r clientRun) summary(ctx context.Context) (s orderSummary, _ error) {
	err := r.read(ctx, []string{"total", "results", "order"}, &s.Total, &s.Results, &s.Order)
	return s, err
}

func (r clientRun) complete(ctx context.Context) error {
	return oneSpan(r.Complete(ctx))
}

func (r clientRun) open(ctx context.Context) error {
	return oneSpan(r.Start(ctx, runvars.Workflow("agent")))
}

func (r clientRun) takeTurn(ctx context.Context, turn int, text string) error {
	window, _, err := r.Get(ctx, "messages", runvars.Slice(-windowTurns, windowTurns))
	return cmp.Or(oneSpan(window, err), r.write(ctx, r.Execution, "turn-"+strconv.Itoa(turn),
		runvars.Append("messages", runvars.RawJSON(text)), runvars.Increment("usage.tokens", tokensPerTurn)))
}

func (r clientRun) transcript(ctx context.Context) (t transcript, _ error) {
	err := r.read(ctx, []string{"messages", "usage.tokens"}, &t.Messages, &t.Tokens)
	return t, err
}

func (r clientRun) close(ctx context.Context) error { return r.complete(ctx) }
