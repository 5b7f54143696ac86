// Writing an execution to a file.

package runvars

import (
	"context"
	"errors"
	"fmt"
	"io"

	pb "runvars.example/client/gen/runvars/v1"
)

// ExportOptions are the settings of [Execution.Export].
type ExportOptions struct {
	Progress Progress
	// IncludeSecrets puts the values of secrets in the file, in the clear.
	IncludeSecrets bool
}

// ExportResult says what an export holds.
type ExportResult struct {
	// SecretsLeftOut tells that the run has secrets whose values are not in the file. Reading one in a
	// run that is imported from it fails with [ErrSecretWithheld].
	SecretsLeftOut bool
}

// Export writes one snapshot of the whole execution as a file that [Client.Import] reads. It holds
// little in memory, and a slow destination holds the sidecar back.
//
// The client's timeout bounds connecting and each silence from the sidecar, and the context bounds all
// of it. Once data has been written, a break fails it with [ErrStoreUnavailable]. What was written is
// then no whole file, and an import refuses it.
func (e *Execution) Export(ctx context.Context, destination io.Writer, options ExportOptions) (result ExportResult, err error) {
	request := &pb.ExportRequest{Execution: e.id, IncludeSecrets: options.IncludeSecrets}
	if err := checkEncoding(request); err != nil {
		return result, err
	}
	t := e.client.newTransfer(ctx, e.client.connection.config.Timeout)
	defer t.close()

	var written uint64
	err = t.run(func(ctx context.Context, service pb.VariableServiceClient) error {
		replies, err := service.Export(ctx, request)
		if err != nil {
			return err
		}
		for {
			reply, err := replies.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			t.outage = nil
			t.heard()
			result.SecretsLeftOut = reply.GetSecretsLeftOut()
			if data := reply.GetData(); len(data) > 0 {
				t.hasMoved = true
				if err := t.untimed(func() error { return writePart(destination, data) }); err != nil {
					return err
				}
				written += uint64(len(data))
			}
			t.report(options.Progress, written, reply.GetExpectedBytes())
		}
	})
	return result, err
}

func writePart(destination io.Writer, data []byte) error {
	if _, err := destination.Write(data); err != nil {
		return fmt.Errorf("runvars: can't write the export: %w", err)
	}
	return nil
}
