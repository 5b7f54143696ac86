// Variable nodes, which are evaluated once or for each row.

package runvars

import (
	"cmp"
	"context"
	"fmt"

	pb "runvars.example/client/gen/runvars/v1"
)

const (
	batchRows  = 1000
	batchBytes = 1 << 20
)

// Row is one row that passes through a variable node.
type Row struct {
	// Key names the row's scope. Per row, keys are required and unique.
	Key string
	// Data is what `row` and `data` mean for this row.
	Data any
}

// RowError is an evaluation that failed: an entry on the node's error port.
type RowError struct {
	// Index is the row's place among those that were given.
	Index   int
	Key     string
	Message string
}

// Definition is what a variable node did.
type Definition struct {
	// Passed has the rows for the node's out port, unchanged and in order.
	Passed []Row
	// Value is the value of DefineOnce, or empty if it failed.
	Value RawJSON
	// Values has the value of each row in Passed, from DefinePerRow.
	Values []RawJSON
	// Errors has the evaluations that failed, in order.
	Errors []RowError
	// Replayed tells whether all of this is the result of an earlier pass or call.
	Replayed bool
	// OverwroteNode names another node whose value this one replaced, if there is one.
	OverwroteNode string
	// Revision is the last revision that defined or failed.
	Revision uint64
}

// DefineOnce runs a variable node that is evaluated on its first pass, against the first row if
// there is one, for the whole run. All rows pass, or none if it fails. The handle needs a node.
func (e *Execution) DefineOnce(ctx context.Context, name string, value any, rows []Row, options ...CallOption) (Definition, error) {
	request, err := e.defineRequest(pb.Mode_MODE_ONCE, name, value, rows[:min(len(rows), 1)], options)
	if err != nil {
		return Definition{}, err
	}
	definition := Definition{Replayed: true}
	if err := e.define(ctx, request, rows, 0, &definition); err != nil {
		return Definition{}, err
	}
	if len(definition.Errors) == 0 {
		definition.Passed = rows
	}
	return definition, nil
}

// DefinePerRow runs a variable node that is evaluated and stored in each row's own scope. A row that
// fails does not stop the others. The handle needs a node.
//
// A long list goes in several calls that commit separately, each under a key that is derived from
// the [IdempotencyKey]. So after an error, call it again with the same rows and key.
func (e *Execution) DefinePerRow(ctx context.Context, name string, value any, rows []Row, options ...CallOption) (Definition, error) {
	request, err := e.defineRequest(pb.Mode_MODE_PER_ROW, name, value, rows, options)
	if err != nil {
		return Definition{}, err
	}
	all, key := request.Rows, request.Context.IdempotencyKey
	// The sidecar sees one batch at a time, so it can't find a key that two of them share.
	seen := make(map[string]bool, len(rows))
	for i, row := range rows {
		if row.Key == "" || seen[row.Key] {
			return Definition{}, failure(ErrInvalidRequest, nil, "row %d has the key %q; each row needs a key of its own", i, row.Key)
		}
		seen[row.Key] = true
	}
	definition := Definition{Replayed: true}
	for first := 0; ; {
		request.Rows = firstBatch(all[first:])
		if key != "" {
			request.Context.IdempotencyKey = fmt.Sprintf("%s/%d", key, first)
		}
		if err := e.define(ctx, request, rows, first, &definition); err != nil {
			return Definition{}, err
		}
		if first += len(request.Rows); first == len(all) {
			return definition, nil
		}
	}
}

// firstBatch gives as many rows as fit one call, and at least one if there is any.
func firstBatch(rows []*pb.Row) []*pb.Row {
	size := 0
	for i, row := range rows {
		size += len(row.GetKey()) + len(row.GetJson())
		if i == batchRows || i > 0 && size > batchBytes {
			return rows[:i]
		}
	}
	return rows
}

func (e *Execution) defineRequest(mode pb.Mode, name string, value any, rows []Row, options []CallOption) (request *pb.DefineRequest, err error) {
	request = &pb.DefineRequest{Name: name, Mode: mode, Rows: make([]*pb.Row, len(rows))}
	if request.Context, err = e.contextWith(options); err != nil {
		return nil, err
	}
	for i, row := range rows {
		request.Rows[i] = &pb.Row{Key: row.Key}
		if request.Rows[i].Json, err = encode(row.Data); err != nil {
			return nil, fmt.Errorf("row %d: %w", i, err)
		}
	}
	request.Value, err = operandOf(value)
	return request, err
}

// define makes one call, whose rows start at rows[first], and adds its outcome to the definition.
func (e *Execution) define(ctx context.Context, request *pb.DefineRequest, rows []Row, first int, into *Definition) error {
	response, err := invoke(ctx, e, writes, request.GetContext(), &pb.Call{Request: &pb.Call_Define{Define: request}}, (*pb.Reply).GetDefine)
	if err != nil {
		return err
	}
	for _, row := range response.GetRows() {
		into.Passed = append(into.Passed, rows[first+int(row.GetIndex())])
		into.Values = append(into.Values, RawJSON(row.GetValueJson()))
	}
	for _, failed := range response.GetErrors() {
		into.Errors = append(into.Errors, RowError{first + int(failed.GetIndex()), failed.GetKey(), failed.GetMessage()})
	}
	into.Value = RawJSON(response.GetValueJson())
	into.Replayed = into.Replayed && response.GetReplayed()
	into.OverwroteNode = cmp.Or(into.OverwroteNode, response.GetOverwroteNode())
	into.Revision = max(into.Revision, response.GetRevision())
	return nil
}
