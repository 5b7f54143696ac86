// Command checker tells whether recorded histories are linearizable.
//
// Each line of its input is one execution's history as JSON. For each it prints Ok, Illegal or Unknown (out of time).
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// state is an execution with a counter, a list of ids, a register and an object with three keys.
// The last three fields are parts of one nested variable.
type state struct {
	Revision        int
	Counter         int
	List            string
	Length          int
	Register        int
	RegisterChanged int
	Object          [3]int
	NestedCounter   int
	Slots           [3]int
	Queue           string
}

// call is one recorded call. One whose outcome is unknown may take effect at any later time, or in effect never.
type call struct {
	Kind       string
	ID         int
	IfRevision int
	Start, End int64
	Outcome    string // ok, mismatch or unknown
	Revision   int
	Number     int // a total or a length
	Taken      string
	Saw        state
}

// cut divides a list of ids, each followed by a comma, after the first n of them.
func cut(list string, n int) (front, back string) {
	ids := strings.SplitAfter(list, ",")
	n = max(0, min(n, len(ids)-1))
	return strings.Join(ids[:n], ""), strings.Join(ids[n:], "")
}

// stepQueue makes a call on the queue, and returns what it takes.
func (s *state) stepQueue(c call) (taken string) {
	length := strings.Count(s.Queue, ",")
	switch c.Kind {
	case "extend":
		s.Queue += strings.Repeat(strconv.Itoa(c.ID)+",", 3)
	case "take":
		taken, s.Queue = cut(s.Queue, 2)
	case "take_last":
		s.Queue, taken = cut(s.Queue, length-1)
	case "trim":
		_, s.Queue = cut(s.Queue, length-4)
	}
	return taken
}

func step(before, input, _ any) (bool, any) {
	s, c := before.(state), input.(call)
	if c.Kind == "read" {
		return c.Saw == s, s
	}
	if c.Kind == "compare_and_set" && c.IfRevision != s.RegisterChanged {
		return c.Outcome != "ok", s
	}
	s.Revision++
	number, taken := 0, ""
	switch c.Kind {
	case "increment", "read_and_write", "count", "count_in_a_child":
		s.Counter++
		number = s.Counter
	case "apply":
		s.Counter++
		fallthrough
	case "append":
		s.List += strconv.Itoa(c.ID) + ","
		s.Length++
		number = s.Length
	case "set", "compare_and_set":
		s.Register, s.RegisterChanged = c.ID, s.Revision
	case "delete":
		s.Register, s.RegisterChanged = 0, 0
	case "merge":
		s.Object[c.ID%3] = c.ID
	case "increment_at_path":
		s.NestedCounter++
		number = s.NestedCounter
	case "set_at_path":
		s.Slots[c.ID%3] = c.ID
	case "delete_at_path":
		s.Slots[c.ID%3] = 0
	case "extend", "take", "take_last", "trim":
		taken = s.stepQueue(c)
		number = strings.Count(s.Queue, ",")
	default:
		log.Fatalf("unknown kind of call %q", c.Kind)
	}
	return c.Outcome == "unknown" || (c.Outcome == "ok" && c.Revision == s.Revision && c.Number == number && c.Taken == taken), s
}

func main() {
	model := porcupine.Model{Init: func() any { return state{} }, Step: step}
	input := json.NewDecoder(os.Stdin)
	for {
		var calls []call
		if err := input.Decode(&calls); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		history := make([]porcupine.Operation, len(calls))
		for i, c := range calls {
			if c.Outcome == "unknown" {
				c.End = math.MaxInt64
			}
			history[i] = porcupine.Operation{Input: c, Call: c.Start, Return: c.End}
		}
		fmt.Println(porcupine.CheckOperationsTimeout(model, history, 15*time.Second))
	}
}
