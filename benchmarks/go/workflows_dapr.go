package main

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/status"
)

// daprWorkflows makes whole runs through Dapr's state API, with transactions and bulk reads.
type daprWorkflows struct {
	variables daprVariables
	// apart gives each row a key of its own for its result, and leaves the adding up to the reader. Nothing is
	// contended then, but the run has no total until it ends.
	apart bool
}

// daprRun is one run's keys.
type daprRun struct {
	daprVariables
	apart bool
}

// ledger has the total and the results under one ETag, since a transaction on Redis does not roll back when one of
// its ETags is stale. The results tell which rows have been counted.
type ledger struct {
	Total   int         `json:"total"`
	Results []rowResult `json:"results"`
}

func (w daprWorkflows) run(id string) daprRun {
	w.variables.prefix = id + "/"
	return daprRun{w.variables, w.apart}
}

func (w daprWorkflows) order(id string) orderRun { return w.run(id) }

func (w daprWorkflows) conversation(id string) conversationRun { return w.run(id) }

func (r daprRun) upsert(name, value, etag string) string {
	return string(message{}.with(1, "upsert").with(2, r.item(name, value, etag)))
}

func (r daprRun) transaction(ctx context.Context, operations ...string) error {
	all := request()
	for _, operation := range operations {
		all = all.with(2, operation)
	}
	_, err := r.call(ctx, "ExecuteStateTransaction", all)
	return err
}

// end deletes these keys, and notes that the run has completed.
func (r daprRun) end(ctx context.Context, names ...string) error {
	operations := []string{r.upsert("state", `"completed"`, "")}
	for _, name := range names {
		operations = append(operations, string(message{}.with(1, "delete").with(2, string(message{}.with(1, r.prefix+name)))))
	}
	return r.transaction(ctx, operations...)
}

func rowKeys(name string) (names []string) {
	for row := range orderRows {
		names = append(names, rowKey(row, name))
	}
	return names
}

func rowKey(row int, name string) string { return "rows/" + strconv.Itoa(row) + "/" + name }

func (r daprRun) start(ctx context.Context, input string) error {
	operations := []string{
		r.upsert("state", `"running"`, ""), r.upsert("input", input, ""),
		r.upsert("settings", settings, ""), r.upsert("order", newOrder, ""),
	}
	if !r.apart {
		operations = append(operations, r.upsert("ledger", `{"total":0,"results":[]}`, ""))
	}
	return r.transaction(ctx, operations...)
}

// counted is the ledger with the row in it.
func counted(before string, result rowResult) (string, error) {
	var l ledger
	if err := json.Unmarshal([]byte(before), &l); err != nil || slices.Contains(l.Results, result) {
		return before, err
	}
	after, err := json.Marshal(ledger{l.Total + result.Price, append(l.Results, result)})
	return string(after), err
}

func (r daprRun) handleRow(ctx context.Context, row int) error {
	if r.apart {
		read, err := r.get(ctx, "settings")
		result, unreadable := priced(row, []byte(read))
		return cmp.Or(err, unreadable, r.transaction(ctx,
			r.upsert(rowKey(row, "price"), strconv.Itoa(result.Price), ""), r.upsert(rowKey(row, "result"), result.json(), "")))
	}
	values, etags, err := r.fetchMany(ctx, []string{"settings", "ledger"})
	if err != nil {
		return err
	}
	result, unreadable := priced(row, []byte(values[0]))
	after, err := counted(values[1], result)
	if err := cmp.Or(unreadable, err); err != nil {
		return err
	}
	err = r.transaction(ctx, r.upsert(rowKey(row, "price"), strconv.Itoa(result.Price), ""), r.upsert("ledger", after, etags[1]))
	if !strings.Contains(status.Convert(err).Message(), "failed to set key") {
		return err
	}
	return r.update(ctx, "ledger", func(before string) (string, error) { return counted(before, result) })
}

func (r daprRun) setStatus(ctx context.Context, status string) error {
	return r.update(ctx, "order", func(order string) (string, error) { return withStatus(order, status) })
}

func (r daprRun) summary(ctx context.Context) (s orderSummary, _ error) {
	names := []string{"order", "ledger"}
	if r.apart {
		names = append(names[:1], rowKeys("result")...)
	}
	values, err := r.getMany(ctx, names)
	if err != nil {
		return s, err
	}
	if r.apart {
		err = json.Unmarshal([]byte("["+strings.Join(values[1:], ",")+"]"), &s.Results)
		for _, result := range s.Results {
			s.Total += result.Price
		}
	} else {
		err = json.Unmarshal([]byte(values[1]), &s)
	}
	err = cmp.Or(err, json.Unmarshal([]byte(values[0]), &s.Order))
	return s, err
}

func (r daprRun) complete(ctx context.Context) error {
	results := []string{"ledger"}
	if r.apart {
		results = rowKeys("result")
	}
	return r.end(ctx, slices.Concat([]string{"input", "settings", "order"}, rowKeys("price"), results)...)
}

func (r daprRun) open(ctx context.Context) error {
	return r.transaction(ctx, r.upsert("state", `"running"`, ""), r.upsert("transcript", `{"messages":[],"tokens":0}`, ""))
}

// takeTurn keeps the messages and the tokens under one ETag. The number of messages tells which turns have been taken.
func (r daprRun) takeTurn(ctx context.Context, turn int, text string) error {
	return r.update(ctx, "transcript", func(before string) (string, error) {
		var t transcript
		if err := json.Unmarshal([]byte(before), &t); err != nil || len(t.Messages) > turn {
			return before, err
		}
		after := []byte(`{"messages":[`)
		for _, message := range t.Messages {
			after = append(append(after, message...), ',')
		}
		return string(after) + text + `],"tokens":` + strconv.Itoa(t.Tokens+tokensPerTurn) + "}", nil
	})
}

func (r daprRun) transcript(ctx context.Context) (t transcript, _ error) {
	whole, err := r.get(ctx, "transcript")
	err = cmp.Or(err, json.Unmarshal([]byte(whole), &t))
	return t, err
}

func (r daprRun) close(ctx context.Context) error { return r.end(ctx, "transcript") }
