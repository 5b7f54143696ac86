package runvars

import (
	"strconv"
	"testing"

	pb "runvars.example/client/gen/runvars/v1"
)

func TestNewHandlesAndWatchesCarryWhatTheClientRemembers(t *testing.T) {
	sidecar := startSidecar(t)
	client := sidecar.client(Config{})
	first := client.Execution("run")
	wait := setLater(t.Context(), first, 1)
	stream := sidecar.accept()
	stream.reply(stored(stream.call(), "a.1"))
	must(wait())
	set := func(run *Execution, replied string) [2]string {
		wait := setLater(t.Context(), run, 1)
		call := stream.call()
		stream.reply(stored(call, replied))
		must(wait())
		return [2]string{call.GetSet().GetContext().GetStateToken(), call.GetSet().GetContext().GetRememberedToken()}
	}
	equal(t, set(first, "b.2"), [2]string{"a.1", ""})
	equal(t, set(client.Execution("run"), "b.3"), [2]string{"", "b.2"})
	equal(t, set(client.Execution("other"), "c.1"), [2]string{})

	peeked := later(func() (Snapshot, error) { return client.Execution("run").Read(t.Context(), nil, Peek()) })
	stream.reply(&pb.Reply{Sequence: stream.call().GetSequence(), Outcome: &pb.Reply_Read{Read: &pb.ReadResponse{StateToken: "b.9"}}})
	must(peeked())
	_, watch := openWatch(t, sidecar, client)
	equal(t, watch.request.GetRememberedToken(), "b.3")
	equal(t, set(first, ""), [2]string{"b.2", "b.3"})

	deleted := later(func() (bool, error) { return first.Scope("sub").DeleteExecution(t.Context()) })
	deletion := stream.call()
	equal(t, deletion.GetDeleteExecution().GetStateToken(), "b.2")
	equal(t, [1]string(deletion.GetDeleteExecution().GetScope()), [1]string{"sub"})
	stream.reply(&pb.Reply{Sequence: deletion.GetSequence(), Outcome: &pb.Reply_DeleteExecution{DeleteExecution: &pb.DeleteExecutionResponse{}}})
	must(deleted())
	equal(t, set(first, ""), [2]string{})
}

func TestMemoryKeepsATokenThatAReplyDoesNotVouchFor(t *testing.T) {
	memory := newTokenMemory()
	memory.follow("run", "", "a.2")
	memory.follow("run", "", "a.1")
	memory.follow("run", "", "b.3")
	equal(t, memory.get("run"), "a.2")
}

func TestMemoryForgetsTheExecutionThatWasUsedLeastLately(t *testing.T) {
	memory := newTokenMemory()
	for i := range rememberedExecutions {
		memory.follow(strconv.Itoa(i), "", "a.1")
	}
	memory.get("0")
	memory.follow("new", "", "a.1")
	equal(t, [4]string{memory.get("0"), memory.get("1"), memory.get("2"), memory.get("new")}, [4]string{"a.1", "", "a.1", "a.1"})
	equal(t, len(memory.entries), rememberedExecutions)
}
