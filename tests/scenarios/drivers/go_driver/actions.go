package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"slices"

	runvars "runvars.example/client"
	pb "runvars.example/client/gen/runvars/v1"
)

// action is a step that has been parsed, but for what load varies from call to call.
type action func(ctx context.Context, run *runvars.Execution, name string, key runvars.CallOption) (any, error)

type execution = runvars.Execution

var errUsers = errors.New("s3cret")

func (d *driver) prepare(s *step) action {
	switch s.Op {
	case "set", "increment", "append", "merge", "delete", "extend", "take", "trim":
		return mutate(s)
	case "update":
		return update(s)
	case "apply":
		return apply(s)
	case "define":
		return define(s)
	}
	value, options, reading, events := s.operand(), slices.Clip(s.callOptions()), s.readOptions(), slices.Clip(s.lifecycleOptions())
	return func(ctx context.Context, run *execution, name string, key runvars.CallOption) (any, error) {
		switch s.Op {
		case "get":
			if s.Default != "" {
				found, err := runvars.GetOr(ctx, run, name, runvars.RawJSON(s.Default), reading...)
				if err != nil {
					return nil, err
				}
				return s.nativeOf(found)
			}
			found, ok, err := run.Get(ctx, name, reading...)
			if !ok {
				return object{}, err
			}
			return s.nativeOf(found)
		case "total":
			result, err := run.Increment(ctx, name, value, key)
			if err != nil {
				return nil, err
			}
			return s.nativeOf(result.Value)
		case "read":
			return run.Read(ctx, s.Names, reading...)
		case "state_token":
			return object{"state_token": run.StateToken()}, nil
		case "close_scope":
			return run.CloseScope(ctx, append(options, key)...)
		case "lifecycle":
			recorded, err := lifecycles[s.Lifecycle](run, ctx, append(events, key)...)
			if err != nil {
				return nil, err
			}
			answer := plain(recorded.GetExecution()).(object)
			answer["replayed"], answer["skipped"] = recorded.GetReplayed(), recorded.GetSkipped()
			return answer, nil
		case "get_execution":
			if !s.WithInput {
				return run.Describe(ctx)
			}
			described, err := run.DescribeWithInput(ctx)
			if err != nil {
				return nil, err
			}
			answer := plain(described.Execution).(object)
			answer["input_json"], answer["input_masked"] = described.Input, described.InputMasked
			return answer, nil
		case "delete_execution":
			existed, err := run.DeleteExecution(ctx)
			return object{"existed": existed}, err
		case "list_executions":
			query := runvars.ExecutionQuery{State: pb.State(pb.State_value["STATE_"+s.State]), Workflow: s.Workflow, Labels: &s.Labels}
			return collect("executions", d.client.Executions(ctx, query))
		case "run":
			return runHelper(ctx, d.client.Execution(s.Execution).Node(s.Node).Scope(s.Scope...), s, append(events, key))
		case "evaluate":
			result, err := run.Evaluate(ctx, value, s.evaluateOptions()...)
			return object{"value_json": result}, err
		case "wait_until", "begin_wait":
			return run.WaitUntil(ctx, s.Expression, options...)
		case "check_graph":
			return d.client.CheckGraph(ctx, s.Nodes, s.Edges)
		case "run_task":
			task := runvars.Task{Set: s.Set.raw(), Result: s.Result.raw(), OutputAs: s.OutputAs.raw(), ExportAs: s.ExportAs.raw(), Local: s.Local}
			return run.RunTask(ctx, task, append(options, key)...)
		case "history":
			if s.NewestFirst {
				return collect("events", run.HistoryBackward(ctx, s.eventQuery(), s.historyOptions()...))
			}
			return collect("events", run.History(ctx, s.eventQuery(), s.historyOptions()...))
		case "diagnose":
			findings, err := d.client.Diagnose(ctx)
			return object{"findings": findings}, err
		}
		return nil, fmt.Errorf("there is no step called %q", s.Op)
	}
}

var lifecycles = map[string]func(*execution, context.Context, ...runvars.LifecycleOption) (*pb.RecordLifecycleResponse, error){
	"STARTED": (*execution).Start, "PAUSED": (*execution).Pause, "RESUMED": (*execution).Resume,
	"FAILED": (*execution).Fail, "CANCELLED": (*execution).Cancel, "COMPLETED": (*execution).Complete,
}

var mutations = map[string]struct {
	call func(*execution, context.Context, string, any, ...runvars.MutationOption) (runvars.Result, error)
	step func(string, any, ...runvars.TargetOption) runvars.Mutation
}{
	"set":       {(*execution).Set, runvars.Set},
	"increment": {(*execution).Increment, runvars.Increment},
	"append":    {(*execution).Append, runvars.Append},
	"merge":     {(*execution).Merge, runvars.Merge},
	"extend":    {(*execution).Extend, runvars.Extend},
	"take":      {(*execution).Take, runvars.Take},
	"trim":      {(*execution).Trim, runvars.Trim},
	"delete": {
		func(run *execution, ctx context.Context, name string, _ any, options ...runvars.MutationOption) (runvars.Result, error) {
			return run.Delete(ctx, name, options...)
		},
		func(name string, _ any, options ...runvars.TargetOption) runvars.Mutation {
			return runvars.Delete(name, options...)
		},
	},
}

func mutate(s *step) action {
	call, value, options := mutations[s.Op].call, s.operand(), s.mutationOptions()
	return func(ctx context.Context, run *execution, name string, key runvars.CallOption) (any, error) {
		result, err := call(run, ctx, cmp.Or(s.NameTemplate, name), value, append(options, key)...)
		if s.Op == "take" {
			return object{"taken_json": result.Value}, err
		}
		return result, err
	}
}

func update(s *step) action {
	options := s.mutationOptions()
	return func(ctx context.Context, run *execution, name string, key runvars.CallOption) (any, error) {
		changed, err := runvars.Update(ctx, run, name, s.addOne, append(options, key)...)
		return object{"native": native{changed}}, err
	}
}

// addOne is the function of an update.
func (s *step) addOne(value any, found bool) (any, error) {
	if s.Fail {
		return nil, errUsers
	}
	if !found {
		if err := runvars.RawJSON(s.Default).DecodeExact(&value); err != nil {
			return nil, fmt.Errorf("there is no value, and no default: %w", err)
		}
	}
	fields, isObject := value.(object)
	if !isObject {
		return successor(value)
	}
	sum, err := successor(fields[s.Field])
	fields[s.Field] = sum
	return fields, err
}

func successor(value any) (any, error) {
	digits, _ := value.(json.Number)
	integer, ok := new(big.Int).SetString(string(digits), 10)
	if !ok {
		return nil, fmt.Errorf("%v is not an integer", value)
	}
	return integer.Add(integer, big.NewInt(1)), nil
}

func apply(s *step) action {
	var steps []runvars.Mutation
	for _, m := range s.Mutations {
		steps = append(steps, mutations[m.Op].step(cmp.Or(m.NameTemplate, m.Name), m.operand(), m.targetOptions()...))
	}
	options := slices.Clip(s.callOptions())
	return func(ctx context.Context, run *execution, _ string, key runvars.CallOption) (any, error) {
		results, err := run.Apply(ctx, steps, append(options, key)...)
		return object{"results": results}, err
	}
}

func define(s *step) action {
	var rows []runvars.Row
	for _, row := range s.Rows {
		rows = append(rows, runvars.Row{Key: row.Key, Data: runvars.RawJSON(row.JSON)})
	}
	call, value, options := (*execution).DefineOnce, s.operand(), slices.Clip(s.callOptions())
	if s.PerRow {
		call = (*execution).DefinePerRow
	}
	return func(ctx context.Context, run *execution, name string, key runvars.CallOption) (any, error) {
		return call(run, ctx, name, value, rows, append(options, key)...)
	}
}

func runHelper(ctx context.Context, run *execution, s *step, options []runvars.LifecycleOption) (any, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answer := object{}
	err := run.Run(ctx, func(ctx context.Context) error {
		described, err := run.Describe(ctx)
		if err != nil {
			return err
		}
		answer["state_inside"] = described.GetState()
		if _, err = run.Increment(ctx, "attempts", 1); err == nil && s.Inside != "" {
			_, err = lifecycles[s.Inside](run, ctx, runvars.Because("inside"))
		}
		if err == nil && s.Delete {
			_, err = run.DeleteExecution(ctx)
		}
		if s.Cancel {
			cancel()
		}
		if err == nil && (s.Fail || s.Cancel) {
			return errUsers
		}
		return err
	}, options...)
	if errors.Is(err, errUsers) {
		answer["rethrown"], err = true, nil
	}
	return answer, err
}

// nativeOf decodes a value as a caller does who names no type.
func (s *step) nativeOf(text runvars.RawJSON) (any, error) {
	decode := text.Decode
	if s.Decimals {
		decode = text.DecodeExact
	}
	var value any
	err := decode(&value)
	answer := object{"found": true, "native": native{value}}
	switch value.(type) {
	case float64:
		answer["type"] = "float"
	case json.Number:
		answer["type"] = "exact"
	}
	return answer, err
}

func collect[Item any](field string, items iter.Seq2[Item, error]) (any, error) {
	var all []Item
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return object{field: all}, nil
}
