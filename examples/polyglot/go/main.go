// The Go worker of the polyglot example. It prices its share of an execution's orders.
//
//	go run . EXECUTION SHARD SHARDS
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"strconv"
	"sync"

	"go.opentelemetry.io/otel/propagation"

	runvars "runvars.example/client"
)

const usage = "usage: worker EXECUTION SHARD SHARDS, with 0 <= SHARD < SHARDS"

type order struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal(usage)
	}
	shard, badShard := strconv.Atoi(os.Args[2])
	shards, badShards := strconv.Atoi(os.Args[3])
	if badShard != nil || badShards != nil || shard < 0 || shard >= shards {
		log.Fatal(usage)
	}
	parent := propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT")}
	ctx := propagation.TraceContext{}.Extract(context.Background(), parent)
	if err := work(ctx, os.Args[1], shard, shards); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context, execution string, shard, shards int) error {
	client, err := runvars.NewClient(runvars.Config{})
	if err != nil {
		return err
	}
	defer client.Close()

	run := client.Execution(execution)
	value, found, err := run.Get(ctx, "orders")
	if err != nil {
		return err
	} else if !found {
		return errors.New("the execution has no variable named orders")
	}
	orders, err := runvars.As[[]order](value)
	if err != nil {
		return err
	}

	var rows sync.WaitGroup
	failures := make([]error, len(orders))
	for i := shard; i < len(orders); i += shards {
		rows.Go(func() { failures[i] = price(ctx, run, orders[i]) })
	}
	rows.Wait()
	return errors.Join(failures...)
}

// price may run again for the same order: the keys make each write count once.
func price(ctx context.Context, run *runvars.Execution, o order) error {
	row := run.Scope("rows", o.ID).Node("price")
	if _, err := row.Set(ctx, "handled_by", "go", runvars.Local(), runvars.IdempotencyKey("handled")); err != nil {
		return err
	}
	if _, err := row.Increment(ctx, "processed", 1, runvars.IdempotencyKey("count")); err != nil {
		return err
	}
	if _, err := row.Increment(ctx, "revenue_cents", o.Cents, runvars.IdempotencyKey("revenue")); err != nil {
		return err
	}
	_, err := row.Append(ctx, "done", o.ID, runvars.IdempotencyKey("done"))
	return err
}
