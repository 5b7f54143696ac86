// The goroutines that open the Pipeline stream, write its frames and read its replies.

package runvars

import (
	"context"
	"runtime"
	"sync"

	pb "runvars.example/client/gen/runvars/v1"
)

// run opens one stream after another for as long as a call needs one.
func (p *pipeline) run() {
	var delay backoff
	for p.interrupt(streamFailure(p.receive(&delay), p.connection.config.Address)) {
		delay.sleep(p.lifetime)
	}
}

// receive opens a stream and delivers its replies until it ends. Nothing is sent after it returns.
func (p *pipeline) receive(delay *backoff) error {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(p.lifetime)
	defer cancel()

	ctx, err := p.connection.authorized(ctx)
	if err != nil {
		return err
	}
	stream, err := pb.NewPipelineServiceClient(p.connection.calls).Pipeline(ctx)
	if err != nil {
		return err
	}
	// Calls that are held back until the sidecar's first frame are known not to have been applied.
	if _, err := stream.Recv(); err != nil {
		return err
	}
	p.mutex.Lock()
	p.outage = nil
	p.mutex.Unlock()
	sender.Go(func() { p.send(ctx, stream) })
	for {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		*delay = backoff{}
		p.deliver(frame.GetReplies())
	}
}

// send writes frames until the stream ends.
func (p *pipeline) send(ctx context.Context, stream pb.PipelineService_PipelineClient) {
	var buffer []byte
	for ctx.Err() == nil {
		p.gather()
		if frame := p.nextFrame(&buffer); frame != nil {
			if stream.Send(frame) != nil {
				return // Recv has the cause.
			}
			continue
		}
		select {
		case <-p.work:
		case <-ctx.Done():
		}
	}
}

// gather lets callers that are ready to run join the next frame. The scheduler runs a goroutine
// that was just woken first, so without this each of them would get a frame to itself.
func (p *pipeline) gather() {
	for before := 0; ; runtime.Gosched() {
		p.mutex.Lock()
		arrivals := p.arrivals
		p.mutex.Unlock()
		if arrivals <= before || arrivals >= frameCalls {
			return
		}
		before = arrivals
	}
}
