package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	runvars "runvars.example/client"
	pb "runvars.example/client/gen/runvars/v1"
)

// spansDue counts the spans that the calls so far should have made in a sidecar that traces them all.
var spansDue atomic.Int64

// variables is one execution in one system. Values are JSON text.
type variables interface {
	set(ctx context.Context, name, value string) error
	get(ctx context.Context, name string) (string, error)
	increment(ctx context.Context, name string) error
	append(ctx context.Context, name, element string) error
	merge(ctx context.Context, name, object string) error
}

// bulkVariables can also write and read many variables in one call.
type bulkVariables interface {
	setMany(ctx context.Context, names []string, value string) error
	getMany(ctx context.Context, names []string) ([]string, error)
}

// opener gives the variables of an execution.
type opener func(execution string) variables

func connect(via, address string) (opener, error) {
	if via == "client" {
		client, err := runvars.NewClient(runvars.Config{Address: address})
		return func(execution string) variables { return clientVariables{client, client.Execution(execution)} }, err
	}
	if strings.HasSuffix(via, "http") {
		return connectHTTP(via, address), nil
	}
	channel, err := grpc.NewClient("passthrough:///"+address, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes))
	switch via {
	case "stub":
		return func(execution string) variables {
			return stubVariables{pb.NewVariableServiceClient(channel), &pb.CallContext{Execution: execution}}
		}, err
	case "dapr", "dapr-backoff", "dapr-transaction":
		return func(execution string) variables {
			return daprVariables{channel: channel, prefix: execution + "/", backOff: via == "dapr-backoff", transact: via == "dapr-transaction"}
		}, err
	}
	return nil, fmt.Errorf("there is no way called %q to reach a sidecar", via)
}

func oneSpan[Reply any](_ Reply, err error) error {
	spansDue.Add(1)
	return err
}

// clientVariables goes through the Go client.
type clientVariables struct {
	client *runvars.Client
	run    *runvars.Execution
}

func (v clientVariables) set(ctx context.Context, name, value string) error {
	return oneSpan(v.run.Set(ctx, name, runvars.RawJSON(value)))
}

func (v clientVariables) get(ctx context.Context, name string) (string, error) {
	value, _, err := v.run.Get(ctx, name)
	return string(value), oneSpan(value, err)
}

func (v clientVariables) increment(ctx context.Context, name string) error {
	return oneSpan(v.run.Increment(ctx, name, 1))
}

func (v clientVariables) append(ctx context.Context, name, element string) error {
	return oneSpan(v.run.Append(ctx, name, runvars.RawJSON(element)))
}

func (v clientVariables) merge(ctx context.Context, name, object string) error {
	return oneSpan(v.run.Merge(ctx, name, runvars.RawJSON(object)))
}

func (v clientVariables) setMany(ctx context.Context, names []string, value string) error {
	mutations := make([]runvars.Mutation, len(names))
	for i, name := range names {
		mutations[i] = runvars.Set(name, runvars.RawJSON(value))
	}
	spansDue.Add(int64(len(names)))
	_, err := v.run.Apply(ctx, mutations)
	return err
}

func (v clientVariables) getMany(ctx context.Context, names []string) (values []string, _ error) {
	snapshot, err := v.run.Read(ctx, names)
	for _, variable := range snapshot.Variables {
		values = append(values, string(variable.Value))
	}
	return values, oneSpan(snapshot, err)
}

// stubVariables goes through the stock unary stub.
type stubVariables struct {
	stub pb.VariableServiceClient
	from *pb.CallContext
}

func target(name string) *pb.Target { return &pb.Target{Naming: &pb.Target_Name{Name: name}} }

func operand(text string) *pb.Operand { return &pb.Operand{Source: &pb.Operand_Json{Json: text}} }

func (v stubVariables) set(ctx context.Context, name, value string) error {
	return oneSpan(v.stub.Set(ctx, &pb.SetRequest{Context: v.from, Variable: target(name), Value: operand(value)}))
}

func (v stubVariables) get(ctx context.Context, name string) (value string, _ error) {
	reply, err := v.stub.Read(ctx, &pb.ReadRequest{Context: v.from, Names: []string{name}})
	for _, variable := range reply.GetVariables() {
		value = variable.GetValueJson()
	}
	return value, oneSpan(reply, err)
}

func (v stubVariables) increment(ctx context.Context, name string) error {
	return oneSpan(v.stub.Increment(ctx, &pb.IncrementRequest{Context: v.from, Variable: target(name)}))
}

func (v stubVariables) append(ctx context.Context, name, element string) error {
	return oneSpan(v.stub.Append(ctx, &pb.AppendRequest{Context: v.from, Variable: target(name), Value: operand(element)}))
}

func (v stubVariables) merge(ctx context.Context, name, object string) error {
	return oneSpan(v.stub.Merge(ctx, &pb.MergeRequest{Context: v.from, Variable: target(name), Value: operand(object)}))
}
