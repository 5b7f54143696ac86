// Making an execution from a file.

package runvars

import (
	"context"
	"errors"
	"fmt"
	"io"

	pb "runvars.example/client/gen/runvars/v1"
)

// importPartBytes is the most data in one message of an import.
const importPartBytes = 256 << 10

// ImportOptions are the settings of [Client.Import].
type ImportOptions struct {
	// ID is the id to give the execution. Left out, it keeps the one in the file.
	ID string
	// CheckOnly reads and checks all of the file, and that the id is free, but stores nothing.
	CheckOnly bool
	Progress  Progress
}

// Import makes an execution from what [Execution.Export] wrote, and returns a handle on it. It appears
// whole or not at all. A file that was cut off or edited gets [ErrInvalidRequest], and an id that is in
// use [ErrExecutionExists]. It holds little in memory, and reads only as fast as the sidecar takes it.
//
// The client's timeout bounds connecting and each silence from the sidecar, and the context bounds all
// of it. Once data has been sent, a break fails it with [ErrStoreUnavailable], or after the last part
// with [ErrOutcomeUnknown].
func (c *Client) Import(ctx context.Context, source io.Reader, options ImportOptions) (*Execution, error) {
	first := &pb.ImportRequest{Execution: options.ID, CheckOnly: options.CheckOnly}
	if err := checkEncoding(first); err != nil {
		return nil, err
	}
	u := &upload{source: source, options: options, buffer: make([]byte, importPartBytes), next: first}
	// The first part is read before any stream opens, so that it can wait for one that works.
	if err := u.read(); err != nil {
		return nil, err
	}
	t := c.newTransfer(ctx, c.connection.config.Timeout)
	defer t.close()

	reply := new(pb.ImportResponse)
	err := t.run(func(ctx context.Context, service pb.VariableServiceClient) error {
		stream, err := service.Import(ctx)
		if err != nil {
			return err
		}
		if err := u.send(t, stream); err != nil {
			return err
		}
		return stream.RecvMsg(reply)
	})
	if err != nil {
		return nil, err
	}
	if options.CheckOnly {
		return c.Execution(reply.GetExecution().GetId()), nil
	}
	return c.adopt(reply.GetExecution().GetId(), reply.GetStateToken()), nil
}

// upload cuts a source into the messages of an import.
type upload struct {
	source  io.Reader
	options ImportOptions
	buffer  []byte
	next    *pb.ImportRequest
	atEnd   bool
	sent    uint64
}

// read fills in the next message's data, which is empty only at the source's end.
func (u *upload) read() error {
	for len(u.next.Data) == 0 && !u.atEnd {
		count, err := u.source.Read(u.buffer)
		u.next.Data, u.atEnd = u.buffer[:count], err == io.EOF
		if err != nil && !u.atEnd {
			return fmt.Errorf("runvars: can't read the file to import: %w", err)
		}
	}
	return nil
}

// send sends all parts, or stops when the stream has ended. Either way the stream's reply has the outcome.
func (u *upload) send(t *transfer, stream pb.VariableService_ImportClient) error {
	for !t.hasMoved || len(u.next.Data) > 0 {
		if err := stream.Send(u.next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t.hasMoved, t.outage = true, nil
		t.heard()
		u.sent += uint64(len(u.next.Data))
		t.report(u.options.Progress, u.sent, 0)
		u.next = new(pb.ImportRequest)
		if err := t.untimed(u.read); err != nil {
			return err
		}
	}
	t.mayApply = !u.options.CheckOnly
	return stream.CloseSend()
}
