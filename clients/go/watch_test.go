package runvars

import (
	"testing"

	pb "runvars.example/client/gen/runvars/v1"
)

func openWatch(t *testing.T, sidecar *scriptedSidecar, client *Client) (*Watch, scriptedWatch) {
	opened := later(func() (*Watch, error) { return client.Execution("run").Watch(t.Context(), EventQuery{}) })
	stream := <-sidecar.watches
	equal(t, stream.Send(&pb.WatchResponse{Revision: 7, StateToken: "seven"}), nil)
	return must(opened()), stream
}

func revisionsLater(watch *Watch) func() ([]uint64, error) {
	return later(func() (revisions []uint64, _ error) {
		for event, err := range watch.Events() {
			if err != nil {
				return revisions, err
			}
			revisions = append(revisions, event.GetRevision())
		}
		return revisions, nil
	})
}

func TestWatchResumesAfterItsLastReply(t *testing.T) {
	sidecar := startSidecar(t)
	watch, stream := openWatch(t, sidecar, sidecar.client(Config{}))
	seen := revisionsLater(watch)
	equal(t, stream.Send(&pb.WatchResponse{Events: []*pb.Event{{Revision: 8}}, Revision: 9, StateToken: "nine"}), nil)
	stream.end <- errGoingAway

	stream = <-sidecar.watches
	equal(t, stream.request.GetAfterRevision(), 9)
	equal(t, stream.request.GetStateToken(), "nine")
	equal(t, stream.Send(&pb.WatchResponse{Events: []*pb.Event{{Revision: 10}}, Revision: 10}), nil)
	stream.end <- nil
	equal(t, [2]uint64(must(seen())), [2]uint64{8, 10})
}

func TestClosingAWatchIsQuietAndClosingItsClientIsNot(t *testing.T) {
	sidecar := startSidecar(t)
	client := sidecar.client(Config{})
	watch, _ := openWatch(t, sidecar, client)
	seen := revisionsLater(watch)
	watch.Close()
	equal(t, len(must(seen())), 0)

	watch, _ = openWatch(t, sidecar, client)
	seen = revisionsLater(watch)
	client.Close()
	failsWith(t, errorOf(seen()), ErrClosed)
}

func TestClosedWatchHandsOutNoMoreOfAReplysEvents(t *testing.T) {
	sidecar := startSidecar(t)
	watch, stream := openWatch(t, sidecar, sidecar.client(Config{}))
	equal(t, stream.Send(&pb.WatchResponse{Events: []*pb.Event{{Revision: 8}, {Revision: 9}}, Revision: 9}), nil)
	for event, err := range watch.Events() {
		equal(t, err, nil)
		equal(t, event.GetRevision(), 8)
		watch.Close()
	}
}
