package main

import (
	"encoding/json"
	"errors"

	runvars "runvars.example/client"
)

// edit is one mutation, or with the operation "get" a read. A call is a list of them.
type edit struct {
	Op, Name string
	Value    json.RawMessage
}

func (e edit) mutation() runvars.Mutation {
	value := runvars.RawJSON(e.Value)
	switch e.Op {
	case "increment":
		return runvars.Increment(e.Name, value)
	case "append":
		return runvars.Append(e.Name, value)
	case "extend":
		return runvars.Extend(e.Name, value)
	case "merge":
		return runvars.Merge(e.Name, value)
	case "delete":
		return runvars.Delete(e.Name)
	}
	var count int
	if e.Op == "take" && json.Unmarshal(e.Value, &count) == nil {
		return runvars.Take(e.Name, count)
	}
	return runvars.Set(e.Name, value)
}

// makeAlone makes the edit as a call of its own, which is all that some ways to a sidecar have.
func (e edit) makeAlone(c *caller) error {
	switch e.Op {
	case "set":
		return c.set(c.ctx, e.Name, string(e.Value))
	case "append":
		return c.append(c.ctx, e.Name, string(e.Value))
	case "merge":
		return c.merge(c.ctx, e.Name, string(e.Value))
	}
	return errors.New(e.Op + " needs the client")
}

// editing makes calls from a list, in an execution that has been filled. Callers share the list out between them.
func editing(calls [][]edit, callers int) work {
	nothing := func(*caller) error { return nil }
	step := func(c *caller) error {
		call := calls[(c.done*callers+c.index)%len(calls)]
		if call[0].Op == "get" {
			value, err := c.get(c.ctx, call[0].Name)
			if err == nil && value == "" {
				err = errors.New(call[0].Name + " is missing")
			}
			return err
		}
		client, isClient := c.variables.(clientVariables)
		if !isClient {
			return call[0].makeAlone(c)
		}
		mutations := make([]runvars.Mutation, len(call))
		for i, each := range call {
			mutations[i] = each.mutation()
		}
		spansDue.Add(int64(len(call)))
		_, err := client.run.Apply(c.ctx, mutations)
		return err
	}
	return work{1, nothing, step, func(*caller, int) error { return nil }}
}

// rewriting reads a caller's own document from Dapr, changes it, and writes it back under its ETag.
func rewriting(change func(string) (string, error)) work {
	return work{
		operations: 1,
		prepare:    func(c *caller) error { return c.set(c.ctx, c.names[0], c.payloads[0]) },
		step:       func(c *caller) error { return c.variables.(daprVariables).update(c.ctx, c.names[0], change) },
		check:      func(*caller, int) error { return nil },
	}
}

func unchanged(document string) (string, error) { return document, nil }

func recoded(document string) (string, error) {
	var value any
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(value)
	return string(encoded), err
}
